"""Draw a body as a disc, a box or a line, and move it."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.patches import Circle, Patch, Rectangle


def body_patch(episode: xr.Dataset, kind: str, index: int, **style: Any) -> Patch:
    """The shape of an "agent" or a "landmark", not yet in its place."""
    radius = episode[f"{kind}_radius"].values[index]
    if f"{kind}_length" not in episode.coords or not np.isnan(radius):
        return Circle((0, 0), radius, **style)
    length, width = (episode[f"{kind}_{measure}"].values[index] for measure in ("length", "width"))
    if not width:
        style["linewidth"] = 1.5
    return Rectangle((0, 0), length, width, rotation_point="center", **style)


def place(body: Any, position: np.ndarray, angle: float) -> None:
    """Put a body's centre at a position. The angle is in radians."""
    if isinstance(body, Circle):
        body.set_center(tuple(position))
    else:
        body.set(xy=position - [body.get_width() / 2, body.get_height() / 2], angle=np.degrees(angle))

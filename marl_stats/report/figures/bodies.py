"""Draw a body as a disc, a box or a line, and move it."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.patches import Circle, Patch, Rectangle


def body_patch(episode: xr.Dataset, kind: str, index: int, **style: Any) -> Patch:
    """The shape of one body of a kind, such as "agent" or "landmark", not yet in its place."""
    if kind == "wall":
        width, height = episode["wall_size"].values[index]
        return Rectangle((0, 0), width, height, **style)
    radius = episode[f"{kind}_radius"].values[index]
    if f"{kind}_length" not in episode.coords or not np.isnan(radius):
        return Circle((0, 0), radius, **style)
    length, width = (episode[f"{kind}_{measure}"].values[index] for measure in ("length", "width"))
    if not width:
        style["linewidth"] = 1.5
    return Rectangle((0, 0), length, width, rotation_point="center", **style)


def own_colour(episode: xr.Dataset, kind: str, index: int, usual: Any) -> Any:
    """The colour that the scenario gave a body, or else the usual one."""
    if f"{kind}_colour" not in episode or np.isnan(colour := episode[f"{kind}_colour"].values[index]).any():
        return usual
    return tuple(colour.tolist())


def place(body: Any, position: np.ndarray, angle: float) -> None:
    """Put a body's centre at a position. The angle is in radians."""
    if isinstance(body, Circle):
        body.set_center(tuple(position))
    else:
        body.set(xy=position - [body.get_width() / 2, body.get_height() / 2], angle=np.degrees(angle))

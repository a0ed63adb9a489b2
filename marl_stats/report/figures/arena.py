"""Draw one start of a particle world, for still pictures and animations alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from marl_stats.report.figures.fonts import cover_all_scripts
from marl_stats.report.figures.style import FigureOptions, labels, legend, legend_line, line_style, panels
from marl_stats.report.scenes import AGENT, LANDMARK, Body, Scene, at_step, legend_of, scenes_of

_STAR: dict[str, Any] = {"marker": "*", "markerfacecolor": "none", "markeredgewidth": 0.8}


def _seat_style(body: Body) -> dict[str, Any]:
    style = line_style(body.seat or 0)
    return style if body.can_move else style | {"linestyle": "none"}


def _patch(body: Body) -> Circle | Rectangle:
    """A body's shape, not yet in its place."""
    style: dict[str, Any] = {"facecolor": body.colour, "zorder": body.layer}
    if body.kind == AGENT:
        style["alpha"] = 0.85 if body.can_move else 0.45
        # An agent with a colour of its own keeps its seat's as a ring, so that the legend holds.
        if body.colour != body.seat_colour:
            style |= {"edgecolor": body.seat_colour, "linewidth": 1.2}
    elif body.kind == LANDMARK:
        style |= {"edgecolor": body.colour, "linewidth": 0}
    else:
        # The outline tells the kinds apart, whatever colours a scenario gives them.
        style |= {"linewidth": 0.5, "edgecolor": "black", "hatch": "xxxxxx" if body.kind == "obstacle" else None}
    if len(body.size) == 1:
        return Circle((0, 0), body.size[0], **style)
    length, width = body.size
    if not width:
        style["linewidth"] = 1.5
    return Rectangle((0, 0), length, width, rotation_point="center", **style)


def _place(patch: Circle | Rectangle, body: Body, step: int) -> None:
    position = at_step(body.path, step)
    if isinstance(patch, Circle):
        patch.set_center(tuple(position))
    else:
        patch.set(xy=position - np.array(body.size) / 2, angle=np.degrees(at_step(body.angles, step)))
    if body.kind == LANDMARK:
        patch.set_alpha(float(at_step(body.visible, step)))


class Arena:
    """One lineup's panel. `show` moves it to a step, and returns what has to be drawn again."""

    def __init__(self, axes: Axes, scene: Scene, reach: float) -> None:
        self.scene = scene
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#bbbbbb")
        self._moving: list[tuple[Body, Circle | Rectangle]] = []
        self._trails: list[tuple[Body, Any]] = []
        for body in scene.bodies:
            axes.add_patch(patch := _patch(body))
            _place(patch, body, 0)
            if body.kind == AGENT or not body.is_still:
                self._moving.append((body, patch))
            if body.kind == AGENT:
                (trail,) = axes.plot([], [], linewidth=1.1, **_seat_style(body))
                self._trails.append((body, trail))
                if body.can_move:
                    axes.plot(*body.path[0], marker=".", color=body.seat_colour, markersize=3)
            elif body.seat_colour:
                axes.plot(*body.path[0], markersize=11, markeredgecolor=body.seat_colour, zorder=4, **_STAR)

    def show(self, step: int) -> list[Artist]:
        for body, trail in self._trails:
            trail.set_data(*body.path[: step + 1].T)
        for body, patch in self._moving:
            _place(patch, body, step)
        return [*(trail for _, trail in self._trails), *(patch for _, patch in self._moving)]


def arenas(
    picked: xr.Dataset, options: FigureOptions, title: str, columns: int, caption_lines: int = 0
) -> tuple[Figure, list[tuple[Axes, Arena]]]:
    """A panel for each lineup, all on one scale, with a legend."""
    scenes = scenes_of(picked)
    side = min(options.width / min(columns, len(scenes)), 2.8)
    # The space lets a lineup's name wrap after a plus sign.
    spaced = [name.replace("+", "+ ") for name in picked["lineup"].values]
    names = [name.replace("+ ", "+") for name in labels(spaced, int(side * 14), lines=5)]
    lines = caption_lines + max(name.count("\n") + 1 for name in names)
    figure, axes = panels(options, len(scenes), columns, side + 0.15 * lines, title, 0.3)
    reach = max(float(np.abs(scene.bounds).max()) for scene in scenes)
    drawn = [(one, Arena(one, scene, reach)) for one, scene in zip(axes, scenes, strict=True)]
    for one, name in zip(axes, names, strict=True):
        one.set_title(name, pad=3, size=7)
        one.set_xlabel("\n".join(["caption"] * caption_lines))
    legend(figure, _legend_entries(scenes))
    cover_all_scripts(figure)
    # Square panels need two passes of the layout, or their titles and captions run into their neighbours.
    figure.draw_without_rendering()
    return figure, drawn


def _legend_entries(scenes: Sequence[Scene]) -> list[tuple[Artist, str]]:
    entries = []
    for body in legend_of(scenes):
        style = _seat_style(body) if body.kind == AGENT else {"color": body.colour, "linestyle": "none"}
        if body.kind not in (AGENT, LANDMARK):
            style |= {"markeredgecolor": "black", "markeredgewidth": 0.5}
        entries.append((legend_line(marker="s" if body.kind == "wall" else "o", **style), body.name))
    if any(body.kind == LANDMARK and body.seat_colour for scene in scenes for body in scene.bodies):
        entries.append((legend_line(markersize=9, color="black", linestyle="none", **_STAR), "goal"))
    return entries

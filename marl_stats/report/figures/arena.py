"""Draw one start of a particle world, for still pictures and animations alike."""

import itertools
import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from marl_stats.report.figures.bodies import body_patch, own_colour, place
from marl_stats.report.figures.style import COLOURS, FigureOptions, label, legend, legend_line, line_style, panels

_GROUND = {"forest": "#cfe8d5", "food": "#6b5b2a", "obstacle": "#8a8a8a"}
# For any other kinds of landmark, in the order in which they come. They are duller than the agents.
_PLAIN_LANDMARKS = ("#666666", "#b08968", "#9d8fbf", "#7f9c96", "#b5b56a")
# The bodies that are neither agents nor landmarks: each kind's usual colour and its mark in the legend.
_SCENERY = {"obstacle": (_GROUND["obstacle"], "o"), "wall": ("#555555", "s"), "body": ("#c9a66b", "o")}
_STAR: dict[str, Any] = {"marker": "*", "markerfacecolor": "none", "markeredgewidth": 0.8}


def _paths_of(episode: xr.Dataset) -> np.ndarray:
    """The agents' positions (step + 1, agent, xy) in one lineup's episode, up to its end."""
    length = int(episode["length"]) if "length" in episode else episode.sizes["step"]
    path = episode["position"].transpose("step", "agent", "xy").values[:length]
    return np.concatenate([path, episode["final_position"].values[None]]) if "final_position" in episode else path


def _kind_of(landmark: str) -> str:
    return landmark.partition("_")[0]


def _landmark_colours(episode: xr.Dataset) -> dict[str, str]:
    """A colour for each kind of landmark."""
    plain = itertools.cycle(_PLAIN_LANDMARKS)
    return {kind: _GROUND.get(kind) or next(plain) for kind in dict.fromkeys(map(_kind_of, episode["landmark"].values))}


def _seat_style(episode: xr.Dataset, seat: int) -> dict[str, Any]:
    return line_style(seat) if episode["movable"].values[seat] else line_style(seat, linestyle="none")


def _outline(kind: str) -> dict[str, Any]:
    """It tells the kinds apart, whatever colours a scenario gives them."""
    return {"linewidth": 0.5, "edgecolor": "black", "hatch": "xxxxxx" if kind == "obstacle" else None}


class Arena:
    """One lineup's panel. `show` moves it to a step, and returns what has to be drawn again."""

    def __init__(self, axes: Axes, episode: xr.Dataset, reach: float) -> None:
        self.episode, self.path = episode, _paths_of(episode)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#bbbbbb")
        self._landmarks: list[Any] = []
        self._scenery = {kind: self._draw_scenery(axes, kind) for kind in _SCENERY if f"{kind}_position" in episode}
        if "landmark_position" in episode:
            self._draw_landmarks(axes)
        self._trails, self._bodies = [], []
        for seat in range(episode.sizes["agent"]):
            style, movable = _seat_style(episode, seat), episode["movable"].values[seat]
            colour = style["color"]
            self._trails += axes.plot([], [], linewidth=1.1, **style)
            # An agent with a colour of its own keeps its seat's as a ring, so that the legend holds.
            fill = own_colour(episode, "agent", seat, colour)
            paint = {"facecolor": fill} | ({} if fill is colour else {"edgecolor": colour, "linewidth": 1.2})
            body = body_patch(episode, "agent", seat, alpha=0.85 if movable else 0.45, zorder=3, **paint)
            self._bodies.append(axes.add_patch(body))
            if movable:
                axes.plot(*self.path[0, seat], marker=".", color=colour, markersize=3)

    def _draw_scenery(self, axes: Axes, kind: str) -> list[Any]:
        patches = []
        for index, start in enumerate(self.episode[f"{kind}_position"].values):
            colour = own_colour(self.episode, kind, index, _SCENERY[kind][0])
            body = body_patch(self.episode, kind, index, facecolor=colour, zorder=2, **_outline(kind))
            place(body, start, 0)
            patches.append(axes.add_patch(body))
        return patches

    def _draw_landmarks(self, axes: Axes) -> None:
        episode = self.episode
        goals = episode["goal"].values if "goal" in episode else np.array([])
        colours = _landmark_colours(episode)
        for index, name in enumerate(episode["landmark"].values):
            start, radius = episode["landmark_position"].values[index], episode["landmark_radius"].values[index]
            layer = 4 if radius < 0.1 else 1  # A small landmark stays visible under an agent that has reached it.
            colour = own_colour(episode, "landmark", index, colours[_kind_of(name)])
            body = body_patch(episode, "landmark", index, color=colour, linewidth=0, zorder=layer)
            place(body, start, self._at("landmark_rotation", 0, index))
            self._landmarks.append(axes.add_patch(body))
            seekers = np.flatnonzero(goals == index)
            if len(seekers):
                colour = COLOURS[seekers[0] % len(COLOURS)] if len(seekers) == 1 else "black"
                axes.plot(*start, markersize=11, markeredgecolor=colour, zorder=4, **_STAR)

    def _at(self, variable: str, step: int, index: int, usual: float = 0.0) -> Any:
        """One body's value. It is not stored for the state after the last step, so that shows the one before."""
        if variable not in self.episode:
            return usual
        return self.episode[variable].values[min(step, len(self.path) - 2), index]

    def show(self, step: int) -> list[Artist]:
        step = min(step, len(self.path) - 1)
        for seat, (trail, body) in enumerate(zip(self._trails, self._bodies, strict=True)):
            trail.set_data(*self.path[: step + 1, seat].T)
            place(body, self.path[step, seat], self._at("rotation", step, seat))
        moved = []
        for kind, bodies in self._scenery.items():
            if f"{kind}_path" in self.episode:
                for index, body in enumerate(bodies):
                    place(body, self._at(f"{kind}_path", step, index), 0)
                moved += bodies
        if "landmark_path" not in self.episode:
            return [*moved, *self._trails, *self._bodies]
        places = self.episode["landmark_path"].values[min(step, len(self.path) - 2)]
        for index, (landmark, position) in enumerate(zip(self._landmarks, places, strict=True)):
            place(landmark, position, self._at("landmark_rotation", step, index))
            landmark.set_alpha(self._at("landmark_visible", step, index, usual=1.0))
        return [*self._landmarks, *moved, *self._trails, *self._bodies]


def arenas(
    picked: xr.Dataset, options: FigureOptions, title: str, columns: int, caption_lines: int = 0
) -> tuple[Figure, list[tuple[Axes, Arena]]]:
    """A panel for each lineup, all on one scale, with a legend."""
    count, scenery = picked.sizes["lineup"], [kind for kind in _SCENERY if f"{kind}_position" in picked]
    side = min(options.width / min(columns, count), 2.8)
    legend_rows = math.ceil((picked.sizes["agent"] + 3 + len(scenery)) / max(2, int(options.width / 1.2)))
    margin = 0.15 + 0.15 * legend_rows
    # The space lets a lineup's name wrap after a plus sign.
    names = [label(name.replace("+", "+ "), int(side * 15)).replace("+ ", "+") for name in picked["lineup"].values]
    lines = caption_lines + max(name.count("\n") + 1 for name in names)
    figure, axes = panels(options, count, columns, side + 0.15 * lines, title, margin)
    shown = ("position", "final_position", "landmark_position", "body_path", *(f"{kind}_position" for kind in scenery))
    places = [picked[name].values for name in shown if name in picked]
    reach = max(1.0, *(float(np.abs(np.nan_to_num(values)).max()) for values in places)) + 0.15
    drawn = [(one, Arena(one, picked.isel(lineup=index), reach)) for index, one in enumerate(axes)]

    for one, name in zip(axes, names, strict=True):
        one.set_title(name, pad=3, size=7)
        one.set_xlabel("\n".join(["caption"] * caption_lines))

    agents = picked["agent"].values.tolist()
    entries = [(legend_line(marker="o", **_seat_style(picked, seat)), name) for seat, name in enumerate(agents)]
    if "landmark_position" in picked:
        for kind, colour in _landmark_colours(picked).items():
            # Landmarks with colours of their own are shown by the first of them.
            shown_as = own_colour(picked.isel(lineup=0), "landmark", 0, colour)
            entries.append((legend_line(color=shown_as, marker="o", linestyle="none"), kind))
    for kind in scenery:
        colour, marker = own_colour(picked.isel(lineup=0), kind, 0, _SCENERY[kind][0]), _SCENERY[kind][1]
        mark = legend_line(color=colour, marker=marker, linestyle="none", markeredgecolor="black", markeredgewidth=0.5)
        entries.append((mark, kind))
    if "goal" in picked and (picked["goal"] >= 0).any():
        entries.append((legend_line(markersize=9, color="black", linestyle="none", **_STAR), "goal"))
    legend(figure, entries)
    # Square panels need two passes of the layout, or their titles and captions run into their neighbours.
    figure.draw_without_rendering()
    return figure, drawn

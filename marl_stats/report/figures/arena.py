"""Draw one start of a particle world, for still pictures and animations alike."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from marl_stats.report.figures.style import COLOURS, DASHES, FigureOptions, label, legend, panels

_GROUND = {"forest": "#cfe8d5", "food": "#6b5b2a", "obstacle": "#8a8a8a"}


def paths_of(episode: xr.Dataset) -> np.ndarray:
    """(step + 1, agent, xy) for one lineup, up to its own end."""
    length = int(episode["length"]) if "length" in episode else episode.sizes["step"]
    path = episode["position"].transpose("step", "agent", "xy").values[:length]
    return np.concatenate([path, episode["final_position"].values[None]]) if "final_position" in episode else path


class Arena:
    """One lineup's panel. `show` moves it to a step, and returns what has to be drawn again."""

    def __init__(self, axes: Axes, episode: xr.Dataset, reach: float) -> None:
        self.episode, self.path = episode, paths_of(episode)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#bbbbbb")
        self._landmarks: list[Any] = []
        if "landmark_position" in episode:
            self._draw_landmarks(axes)
        self._trails, self._bodies = [], []
        for seat, (radius, movable) in enumerate(
            zip(episode["agent_radius"].values, episode["movable"].values, strict=True)
        ):
            colour = COLOURS[seat % len(COLOURS)]
            self._trails += axes.plot(
                [], [], color=colour, linestyle=DASHES[seat % len(DASHES)] if movable else "none", linewidth=1.1
            )
            self._bodies.append(
                axes.add_patch(Circle((0, 0), radius, facecolor=colour, alpha=0.85 if movable else 0.45, zorder=3))
            )
            if movable:
                axes.plot(*self.path[0, seat], marker=".", color=colour, markersize=3)

    def _draw_landmarks(self, axes: Axes) -> None:
        episode = self.episode
        goals = episode["goal"].values if "goal" in episode else np.array([])
        for index, name in enumerate(episode["landmark"].values):
            place, radius = episode["landmark_position"].values[index], episode["landmark_radius"].values[index]
            layer = 4 if radius < 0.1 else 1  # A small landmark stays visible under an agent that has reached it.
            colour = _GROUND.get(name.partition("_")[0], "#666666")
            self._landmarks.append(axes.add_patch(Circle(place, radius, color=colour, linewidth=0, zorder=layer)))
            seekers = np.flatnonzero(goals == index)
            if len(seekers):
                colour = COLOURS[seekers[0] % len(COLOURS)] if len(seekers) == 1 else "black"
                axes.plot(
                    *place,
                    marker="*",
                    markersize=11,
                    markerfacecolor="none",
                    markeredgecolor=colour,
                    markeredgewidth=0.8,
                    zorder=4,
                )

    def show(self, step: int) -> list[Artist]:
        step = min(step, len(self.path) - 1)
        for seat, (trail, body) in enumerate(zip(self._trails, self._bodies, strict=True)):
            trail.set_data(*self.path[: step + 1, seat].T)
            body.center = tuple(self.path[step, seat])  # type: ignore[attr-defined]
        if "landmark_path" not in self.episode:
            return [*self._trails, *self._bodies]
        for landmark, place in zip(
            self._landmarks, self.episode["landmark_path"].values[min(step, len(self.path) - 2)], strict=True
        ):
            landmark.center = tuple(place)
        return [*self._landmarks, *self._trails, *self._bodies]


def arenas(
    picked: xr.Dataset, options: FigureOptions, title: str, columns: int, caption_lines: int = 0
) -> tuple[Figure, list[tuple[Axes, Arena]]]:
    """A panel for each lineup, all on one scale, with a legend."""
    count = picked.sizes["lineup"]
    side = min(options.width / min(columns, count), 2.8)
    margin = 0.15 + 0.15 * -(-(picked.sizes["agent"] + 3) // max(2, int(options.width / 1.2)))
    names = [label(name.replace("+", "+ "), int(side * 15)).replace("+ ", "+") for name in picked["lineup"].values]
    lines = caption_lines + max(name.count("\n") + 1 for name in names)
    figure, axes = panels(options, count, columns, side + 0.15 * lines, title, margin)
    places = [picked[name].values for name in ("position", "final_position") if name in picked]
    reach = max(1.0, *(float(np.abs(np.nan_to_num(values)).max()) for values in places)) + 0.15
    drawn = [(one, Arena(one, picked.isel(lineup=index), reach)) for index, one in enumerate(axes)]

    for one, name in zip(axes, names, strict=True):
        one.set_title(name, pad=3, size=7)

    entries: list[tuple[Artist, str]] = [
        (
            Line2D(
                [],
                [],
                color=COLOURS[seat % len(COLOURS)],
                marker="o",
                linestyle=DASHES[seat % len(DASHES)] if movable else "none",
            ),
            name,
        )
        for seat, (name, movable) in enumerate(
            zip(picked["agent"].values.tolist(), picked["movable"].values, strict=True)
        )
    ]
    for kind in (
        dict.fromkeys(name.partition("_")[0] for name in picked["landmark"].values)
        if "landmark_position" in picked
        else ()
    ):
        entries.append((Line2D([], [], color=_GROUND.get(kind, "#666666"), marker="o", linestyle="none"), kind))
    if "goal" in picked and (picked["goal"] >= 0).any():
        star = Line2D(
            [],
            [],
            marker="*",
            markersize=9,
            markerfacecolor="none",
            markeredgewidth=0.8,
            color="black",
            linestyle="none",
        )
        entries.append((star, "goal"))
    legend(figure, entries)
    return figure, drawn

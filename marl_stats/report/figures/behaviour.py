"""What agents do: their paths, where they stay, and which actions they take."""

import numpy as np
import xarray as xr
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from marl_stats.analysis import distributions
from marl_stats.analysis.cohorts import Cohort
from marl_stats.analysis.picking import agent_named, pick_episode
from marl_stats.analysis.showcase import showcase, with_shown_labels
from marl_stats.analysis.study import Study
from marl_stats.report import wording
from marl_stats.report.figures.arena import arenas
from marl_stats.report.figures.style import FigureOptions, label, legend, panels
from marl_stats.report.palette import COLOURS, HEAT


def trajectories(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw the agents' paths in one episode, with a panel for each lineup."""
    dataset = showcase(study, cohort, tuple(options.lineups))
    picked = pick_episode(dataset, options.episode, options.lineups, options.metric, options.agent, study.radius)
    title = f"{wording.figure_title(cohort.conditions.as_row())}, episode {picked['episode'].item()}"
    picked = with_shown_labels(picked, study, cohort)
    figure, drawn = arenas(picked, options, title, columns=2 if picked.sizes["lineup"] == 4 else 3)
    for _, arena in drawn:
        arena.show(arena.scene.last_step)
    return figure


def _of_agent(data: xr.DataArray, options: FigureOptions) -> xr.DataArray:
    if options.agent is None:
        return data
    return data.sel(agent=[agent_named(options.agent, data["agent"].values.tolist(), "agent")])


def occupancy(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw where each agent spends its steps, as heat maps."""
    shares = _of_agent(distributions.occupancy(study, cohort), options)
    groups, agents = shares["group"].values, shares["agent"].values
    columns = len(groups) if len(groups) > 1 else min(len(agents), 2)
    height = min((options.width - 1.0) / columns, 2.0) + 0.35
    title = wording.figure_title(cohort.conditions.as_row())
    figure, axes = panels(options, len(groups) * len(agents), columns, height, title, 0.35, sharex=True, sharey=True)
    # A root scale keeps the paths visible beside the cells where agents come to rest.
    scale, edge = PowerNorm(1 / 3, 0, max(100 * float(shares.max()), 1e-9)), distributions.ARENA
    for one, (agent, group) in zip(axes, [(agent, group) for agent in agents for group in groups], strict=True):
        cells = 100 * shares.sel(agent=agent, group=group).values
        image = one.imshow(cells, origin="lower", extent=(-edge, edge, -edge, edge), cmap=HEAT, norm=scale)
        outside = f", {100 - cells.sum():.0f}% outside" if cells.sum() < 99.5 else ""
        one.set_title(f"{label(agent)}\n{group}{outside}", size=7)
    figure.supxlabel("x from the goal" if shares.attrs["from_goal"] else "x")
    figure.supylabel("y from the goal" if shares.attrs["from_goal"] else "y")
    figure.colorbar(image, ax=axes, label="% of steps", shrink=0.8 * columns / len(axes), aspect=18)
    return figure


def actions(study: Study, cohort: Cohort, options: FigureOptions) -> Figure:
    """Draw each agent's mean action, as bars."""
    means = _of_agent(distributions.action_means(study, cohort), options)
    groups = means["group"].values.tolist()
    names = [
        [name.removeprefix("move_").replace("say_", "say ") for name in own if name]
        for own in means["control_name"].values
    ]
    crowded = max(map(len, names)) > 6
    title = wording.figure_title(cohort.conditions.as_row())
    figure, axes = panels(options, len(names), 1 if crowded else 2, 1.3, title, 0.35, sharey=True)
    for seat, (one, controls) in enumerate(zip(axes, names, strict=True)):
        bars = []
        for index in range(len(groups)):
            places = np.arange(len(controls)) + 0.8 * ((index + 0.5) / len(groups) - 0.5)
            heights = means.values[index, seat, : len(controls)]
            style: dict = {"color": COLOURS[index], "hatch": "////" * index, "edgecolor": "white", "linewidth": 0}
            bars.append(one.bar(places, heights, 0.8 / len(groups), **style))
        one.set_xticks(range(len(controls)), [label(name) for name in controls], rotation=60 if crowded else 0)
        one.set_title(label(means["agent"].values[seat]))
    figure.supylabel(means.attrs["quantity"])
    legend(figure, [(bar[0], group) for bar, group in zip(bars, groups, strict=True)])
    return figure

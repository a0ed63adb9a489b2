"""`marl_stats.plot` and `marl_stats.plots`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from marl_stats import defaults
from marl_stats.api.shared import BOUNDS, PICTURE, STUDY, Stores
from marl_stats.errors import MarlStatsError
from marl_stats.measures.own_metric import MetricLike
from marl_stats.naming import PathLike, listed, user_path
from marl_stats.options import ANYTHING, PATH, TRUTH, Names, Option, Runs, as_list, number, one_of, takes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_KIND = Option(one_of(*defaults.PLOTS), "The kind of figure.", "KIND", positional=True)


@takes(
    **STUDY,
    **PICTURE,
    kind=_KIND,
    bounds=BOUNDS,
    width=Option(
        number(lambda width: 2 <= width <= defaults.MOST_FIGURE_WIDTH, "inches from 2 to 20"),
        "The figure's width in inches.",
    ),
    title=Option(TRUTH, "Give the figure a title. A paper has a caption instead.", flags=("--title/--no-title",)),
)
def plots(
    kind: str,
    *stores: Stores,
    metric: MetricLike = "return",
    agent: str | None = None,
    episode: int | str = "median",
    lineup: Names | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    width: float = defaults.COLUMN_WIDTH,
    title: bool = True,
    scenario: str | None = None,
    model: Names | None = None,
    exclude_run: Runs = None,
    rename: Mapping[str, str] | None = None,
    radius: float = defaults.REACH_RADIUS,
    progress: bool = False,
) -> "dict[str, Figure]":
    """Draw every figure of one kind that the stores give: usually one for each model.

    `episode` and `lineup` are for "trajectories", and `bounds` is for "profiles". An option that a kind does not
    follow gives a warning.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        The figures, each under a name that is fit for a file.

    Examples
    --------
    >>> import marl_stats
    >>> list(marl_stats.plots("returns", marl_stats.collect(run=1, episodes=10)))
    ['simple_speaker_listener_maddpg_returns']
    """
    from marl_stats.analysis.study import Study
    from marl_stats.report.figures.kinds import check_options, figures_of
    from marl_stats.report.figures.style import FigureOptions
    from marl_stats.report.notebook import with_picture

    study = Study.of(
        stores,
        scenario,
        model,
        exclude_run,
        radius,
        progress,
        uses_twins=kind in defaults.PLOTS_OF_TWINS,
        rename=rename,
    )
    options = FigureOptions(metric, agent, episode, as_list(lineup), width, title, bounds or {})
    check_options(study, kind, options)
    figures = figures_of(study, kind, options, name_skipped=True)
    return {name: with_picture(figure) for name, figure in figures.items()}


@takes(
    **STUDY,
    kind=_KIND,
    out=Option(PATH, "A .png, .svg or .pdf file to save the figure to."),
    options=Option(ANYTHING, "Any other parameter of `plots`."),
)
def plot(kind: str, *stores: Stores, out: PathLike | None = None, **options: Any) -> "Figure":
    """Draw one figure. Stores that give several of this kind are refused; `plots` draws them all.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, whether or not it was also saved.

    Examples
    --------
    >>> import marl_stats
    >>> figure = marl_stats.plot("returns", marl_stats.collect(run=1, episodes=10), out="returns.pdf")
    >>> figure.axes[0].get_xlabel()
    'return'
    """
    from marl_stats.interchange.files import file_format
    from marl_stats.report.figures.kinds import save_figure

    if out is not None:
        file_format(user_path(out), defaults.FIGURE_FORMATS)
    figures = plots(kind, *stores, **options)
    if len(figures) > 1:
        raise MarlStatsError(
            f"These stores give {len(figures)} figures ({listed(figures)}). Choose one with `scenario` and `model`, "
            "or by giving only its store."
        )
    (figure,) = figures.values()
    if out is not None:
        save_figure(figure, user_path(out))
    return figure

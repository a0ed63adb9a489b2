"""`marl_stats.import_arrays`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from marl_stats.errors import MarlStatsError
from marl_stats.naming import PathLike, user_path
from marl_stats.options import ANYTHING, NAME, PATH, TRUTH, Option, takes
from marl_stats.planning.request import REQUEST_OPTIONS, Request


@takes(
    folder=Option(PATH, "A folder with all_positions.npy, and any of the other four arrays.", positional=True),
    scenario=Option(NAME, "The scenario that was played.", "NAME"),
    rules=Option(ANYTHING, "The rule set that played it.", "NAME", "by the version in its name, else iqbal"),
    env_args=REQUEST_OPTIONS["env_args"],
    env=Option(
        REQUEST_OPTIONS["env"].values, "For a scenario of your own: the function that makes it.", "MODULE:FACTORY"
    ),
    sides=REQUEST_OPTIONS["sides"],
    model=Option(ANYTHING, "The model's name.", "NAME", "from the path"),
    run=Option(ANYTHING, "The run's name or number.", "N", "from the path"),
    mixed=Option(TRUTH, "Whether agents came from different runs.", None, "in stats_mixed", ("--mixed/--no-mixed",)),
    out=Option(PATH, "The store to write.", "PATH", "in outputs/"),
    overwrite=Option(TRUTH, "Replace the store at `out`."),
)
def import_arrays(
    folder: PathLike,
    scenario: str,
    *,
    rules: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    env: str | Callable[..., Any] | None = None,
    sides: Mapping[str, str] | None = None,
    model: str | None = None,
    run: int | str | None = None,
    mixed: bool | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Turn the .npy arrays of maddpg-pytorch's evaluation scripts into a store.

    A path like <model>/run<N>/stats or stats_mixed gives the model, the run and whether the team was mixed.

    Returns
    -------
    pathlib.Path
        The store.

    Examples
    --------
    >>> import marl_stats
    >>> store = marl_stats.collect("simple_spread", run=1, episodes=10)
    >>> folder = marl_stats.export(store, format="npy") / "run1"
    >>> imported = marl_stats.import_arrays(folder, "simple_spread", rules="mpe2", model="old")
    >>> marl_stats.open(imported).model
    'old (imported)'
    """
    from marl_stats.interchange.npy.importing import import_folder
    from marl_stats.interchange.npy.origins import built_in_origin, external_origin
    from marl_stats.interchange.npy.reading import load_arrays
    from marl_stats.planning.roster import choose_world

    source, target = user_path(folder).absolute(), None if out is None else user_path(out)
    if env and rules:
        raise MarlStatsError("An environment from `env` has its own rules. Drop `rules`.")
    if sides and not env:
        raise MarlStatsError("`sides` is for an environment from `env`. Drop it.")
    arrays = load_arrays(source)
    if env:
        choice = choose_world(Request(scenario, env=env, env_args=env_args or {}, sides=sides or {}), [])
        origin = external_origin(arrays, source, choice.world, choice.scenario, choice.env_args)
    else:
        origin = built_in_origin(arrays, source, scenario, rules, env_args or {})
    return import_folder(source, origin, model, run, mixed, target, overwrite)

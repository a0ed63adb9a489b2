"""Other names for models and runs, for display. They change no number."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from toolz import groupby

from marl_stats.analysis.identities import SeatedRun, Seating
from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import FINAL, RANDOM, natural_key


def renamed_runs(seated_runs: Iterable[SeatedRun], rename: Mapping[str, str]) -> dict[SeatedRun, SeatedRun]:
    """The runs whose names change. A key of `rename` is MODEL, MODEL/RUN, or RUN for that run of every model."""
    trained = {one for one in seated_runs if not one.is_random}
    models, runs = {one.model for one in trained}, {one.run for one in trained}
    known = models | runs | {"/".join(one.unit) for one in trained}
    for key, name in rename.items():
        if key not in known:
            choices = [*sorted(models, key=natural_key), *sorted(runs, key=natural_key)]
            raise unknown("model or run for `rename`", key, choices)
        if name == RANDOM:
            raise MarlStatsError(f"`rename` calls {key} {RANDOM}, which is random play's name. Choose another.")

    def shown(one: SeatedRun) -> SeatedRun:
        of_every_model = one.run if one.run in models else rename.get(one.run, one.run)
        return replace(one, model=rename.get(one.model, one.model), run=rename.get("/".join(one.unit), of_every_model))

    changed = {one: shown(one) for one in trained}
    _refuse_namesakes({one.model: new.model for one, new in changed.items()})
    _refuse_namesakes({"/".join(one.unit): "/".join(new.unit) for one, new in changed.items()})
    return {one: new for one, new in changed.items() if one != new}


def _refuse_namesakes(names: Mapping[str, str]) -> None:
    """Whatever shares a name is pooled."""
    for name, owners in groupby(names.get, sorted(names, key=natural_key)).items():
        if len(owners) > 1:
            raise MarlStatsError(f"`rename` would call both {owners[0]} and {owners[1]} {name!r}. Give each its own.")


def label_of(seating: Seating, *, with_models: bool) -> str:
    """A lineup's label, as `collect` would have made it from these names."""

    def name(one: SeatedRun) -> str:
        if with_models or one.is_random:
            return one.name
        return one.run if one.stage == FINAL else f"{one.run}@{one.stage}"

    return "+".join(map(name, seating[:1] if len(set(seating)) == 1 else seating))

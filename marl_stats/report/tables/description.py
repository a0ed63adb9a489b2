"""The result of `inspect`, as tables for people."""

from typing import Any

from rich.filesize import decimal

from marl_stats.errors import counted
from marl_stats.naming import listed
from marl_stats.report import wording
from marl_stats.report.tables.table import Table

About = dict[str, Any]


def description_tables(about: About) -> list[Table]:
    """Tables that describe a checkpoint, a folder of models or a store."""
    return {"checkpoint": _checkpoint, "models": _models, "store": _store}[about["kind"]](about)


def _checkpoint(about: About) -> list[Table]:
    agents = []
    for one in about["agents"]:
        actions = "discrete" if one["discrete"] else "continuous"
        agents.append([one["name"], " x ".join(map(str, one["inputs"])), str(one["outputs"]), actions])
    if about["recorded_rules"]:
        notes = [_fits(about["scenarios"]), f"It records the {about['recorded_rules']} rules."]
    elif about["usual_rules"]:
        notes = [_fits(about["scenarios"]), f"This format's usual rules are {about['usual_rules']}."]
    else:
        notes = [f"It is a single agent, for {about['environment'] or 'an environment that --env has to name'}."]
    if about["untrained"]:
        notes.append("It is untrained.")
    if about["incremental"]:
        notes.append(f"Incremental checkpoints: {listed(about['incremental'])}.")
    header = ["agent", "observes", "outputs", "actions"]
    return [Table(about["path"], f"format: {about['format']}", header, agents, notes), *map(_trial, about["trials"])]


def _fits(scenarios: About) -> str:
    fits = []
    for name, counts in scenarios.items():
        settings = ", ".join(f"{key}={count}" for key, count in counts.items())
        fits.append(f"{name} ({settings})" if settings else name)
    return f"Its sizes fit: {'; '.join(fits)}." if fits else "Its sizes fit none of the built-in scenarios; see --env."


def _trial(trial: About) -> Table:
    decimals = wording.decimals_for_signs(trial["scores"])
    rows = [
        [row["rules"], row["side"], f"{row['score']:.1f}", f"{row['random']:.1f}", wording.interval(row, decimals)]
        for row in trial["scores"]
    ]
    notes = [
        f"Ruled out ({reason}): {listed(name for name, why in trial['ruled_out'].items() if why == reason)}."
        for reason in dict.fromkeys(trial["ruled_out"].values())
    ]
    if not trial["beats_random_play"]:
        notes.append("It does not clearly beat random play under any rule set, so its scores rule nothing out.")
    possible = trial["possible"]
    notes.append(
        f"Only {possible[0]} is left." if len(possible) == 1 else f"Scores cannot tell these apart: {listed(possible)}."
    )
    subtitle = f"the return by mpe2's rewards, over {trial['episodes']} episodes; any opponents play at random"
    header = ["rules", "side", "score", "random", "lead, 95%"]
    return Table(f"{trial['scenario']} under each rule set", subtitle, header, rows, notes)


def _models(about: About) -> list[Table]:
    def cells(run: About) -> list[str]:
        if not run["format"]:
            return [run["run"], "unreadable", "", ""]
        sizes = listed((f"{inputs}>{outputs}" for inputs, outputs in run["sizes"]), most=6)
        actions = "discrete" if run["discrete"] else "continuous"
        return [run["run"], run["format"], f"{sizes} {actions}", listed(run["incremental"], most=4)]

    return [
        Table(
            f"{model['scenario']}: {model['model']}".lstrip(": "),
            counted(len(model["runs"]), "run"),
            ["run", "format", "inputs>outputs", "incremental"],
            [cells(run) for run in model["runs"]],
            [f"{run['run']}: {run['problem']}" for run in model["runs"] if run["problem"]],
        )
        for model in about["models"]
    ]


def _store(about: About) -> list[Table]:
    rows = [[name, ", ".join(one["dims"]), decimal(one["bytes"])] for name, one in about["variables"].items()]
    notes = [
        f"{counted(len(about['lineups']), 'lineup')} x {counted(about['episodes'], 'episode')}, seed "
        f"{about['seed']}: {listed(about['lineups'])}.",
        f"Agents: {listed(about['agents'])}. Rules: {about['rules_reason']}. Engine: {about['engine']}.",
        f"Format version {about['marl_stats_format']}, {decimal(about['bytes_on_disk'])} on disk.",
    ]
    header = ["variable", "dimensions", "in memory"]
    return [Table(wording.title_of(about), wording.conditions_of(about), header, rows, notes)]

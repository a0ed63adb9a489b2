"""The result of `inspect`, as tables for people."""

from typing import Any

from rich.filesize import decimal
from toolz import groupby

from marl_stats.errors import counted
from marl_stats.naming import listed
from marl_stats.report import wording
from marl_stats.report.tables.table import Table

About = dict[str, Any]
_ACTIONS = {True: "discrete", False: "continuous", None: "not said"}
_MOST_READINGS = 10


def description_tables(about: About) -> list[Table]:
    """Tables that describe a checkpoint, a folder of models or a store."""
    return {"checkpoint": _checkpoint, "models": _models, "store": _store}[about["kind"]](about)


def _checkpoint(about: About) -> list[Table]:
    agents = []
    for one in about["agents"]:
        agents.append(
            [one["name"], " x ".join(map(str, one["inputs"])), str(one["outputs"]), _ACTIONS[one["discrete"]]]
        )
    if about["recorded_rules"]:
        notes = [_fits(about["scenarios"]), f"It records the {about['recorded_rules']} rules."]
    elif about["usual_rules"]:
        notes = [_fits(about["scenarios"]), f"This format's usual rules are {about['usual_rules']}."]
    elif about["usual_rules"] is not None:
        notes = [_fits(about["scenarios"]), "Nothing says its rule set."]
    else:
        notes = [f"It is a single agent, for {about['environment'] or 'an environment that --env has to name'}."]
    if layers := about["layers"]:
        notes.append(f"Layers: {'; '.join(layers)}.")
    if about["untrained"]:
        notes.append("It is untrained.")
    if about["incremental"]:
        notes.append(f"Incremental checkpoints: {listed(about['incremental'])}.")
    header = ["agent", "observes", "outputs", "actions"]
    tables = [Table(about["path"], f"format: {about['format']}", header, agents, notes), *map(_trial, about["trials"])]
    by_scenario = groupby("scenario", about["readings"])
    return tables + [_readings(name, rows, about["reading_episodes"]) for name, rows in by_scenario.items()]


def _readings(scenario: str, readings: list[About], episodes: int) -> Table:
    """Each reading once, with the rule sets under which it does best. Those that move alike give equal scores."""
    rows = []
    for own in list(groupby(lambda row: str(row["policy_args"]), readings).values())[:_MOST_READINGS]:
        best = own[0]
        # A step's delay in the physics moves a score by less than its interval.
        margin = sum(side["high"] - side["low"] for side in best["sides"]) / 2
        rules = [row["rules"] for row in own if row["lead"] >= best["lead"] - margin]
        leads = [f"{side['score'] - side['random']:.1f} {wording.interval(side, 1)}" for side in best["sides"]]
        words = " ".join(f"{key}={value}" for key, value in best["policy_args"].items())
        rows.append([words, ", ".join(rules), *leads])
    notes = [
        "This is evidence and not proof: a wrong reading can score as well as the right one, or better. "
        "Take the words from your network's code, and give each with --policy-arg."
    ]
    if not any(side["low"] > 0 for side in readings[0]["sides"]):
        notes.append("No reading clearly beats random play, so the weights may be untrained or for another world.")
    subtitle = f"the lead over random play, with its 95% interval, over {episodes} episodes; the best first"
    header = ["--policy-arg", "best under --rules", *(side["side"] for side in readings[0]["sides"])]
    return Table(f"{scenario} under each reading", subtitle, header, rows, notes)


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
        actions = "" if run["discrete"] is None else _ACTIONS[run["discrete"]]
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

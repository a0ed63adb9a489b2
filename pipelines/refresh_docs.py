"""Rewrite the tables that the docs take from declarations in the code. A test checks that they are current."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

import marl_stats
from marl_stats.analysis.signalling import MEASURES
from marl_stats.cli import main
from marl_stats.measures.metric import METRICS, Metric
from marl_stats.rollout.intervention import INTERVENTIONS
from marl_stats.store.schema import COORDINATES, VARIABLES, Variable

DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def variable_table(variables: Iterable[Variable]) -> str:
    rows = ([f"`{variable.name}`", ", ".join(variable.dims), variable.description] for variable in variables)
    return table(["Name", "Dimensions", "Holds"], rows)


def metric_row(metric: Metric) -> list[str]:
    scenarios = [
        name.removeprefix("simple_") + "★" * metric.is_headline_in(name) for name in metric.scenarios or ["all"]
    ]
    where = ", ".join(scenarios)
    if metric.elsewhere:
        where += f"; others with {metric.elsewhere.words}" + "★" * metric.elsewhere.is_headline
    return [f"`{metric.name}`", where, metric.unit, metric.better, metric.definition]


def command_pages() -> str:
    pages = []
    for name, command in main.commands.items():
        context = click.Context(command, info_name=f"marl-stats {name}")
        options = filter(
            None, (option.get_help_record(context) for option in command.params if isinstance(option, click.Option))
        )
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        about = inspect.cleandoc(command.help or "").replace("\b\n", "").replace("\n  ", "\n- ")
        rows = ([f"`{flags}`", text.replace("<", r"\<")] for flags, text in options)
        pages.append(f"## {name}\n\n`{usage}`\n\n{about}\n\n{table(['Option', 'Meaning'], rows)}")
    return "\n".join(pages)


def plain_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Without annotations, which print differently in each version of Python."""

    def plain(one: inspect.Parameter) -> inspect.Parameter:
        return one.replace(
            annotation=one.empty, default=one.default.as_posix() if isinstance(one.default, Path) else one.default
        )

    return inspect.Signature(list(map(plain, inspect.signature(function).parameters.values())))


def as_markdown(docstring: str) -> str:
    """A NumPy-style docstring, with its parameters as a table and its example as a block."""
    summary, *parts = re.split(r"\n\n(\w+)\n-+\n", docstring)
    blocks = [summary]
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        entries = [
            (name, " ".join(about.split())) for name, about in re.findall(r"^(\S.*)\n((?:    .*\n?)+)", text, re.M)
        ]
        if heading == "Parameters":
            rows = ([f"`{name}`", about.replace("<", r"\<")] for name, about in entries)
            blocks.append(table(["Parameter", "Meaning"], rows).rstrip())
        elif heading == "Returns":
            blocks += [f"Returns `{kind}`. {about}" for kind, about in entries]
        else:
            blocks.append(f"```pycon\n{text}\n```")
    return "\n\n".join(blocks)


def api_pages() -> str:
    pages = []
    for name in marl_stats.__all__:
        member = getattr(marl_stats, name)
        is_exception = isinstance(member, type) and issubclass(member, Exception)
        call = f"marl_stats.{name}{'' if is_exception else plain_signature(member)}"
        pages.append(f"## {name}\n\n`{call}`\n\n{as_markdown(inspect.getdoc(member) or '')}\n")
    return "\n".join(pages)


def refreshed(text: str) -> str:
    tables = {
        "variables": variable_table(VARIABLES.values()),
        "coordinates": variable_table(COORDINATES.values()),
        "signalling": table(
            ["Measure", "Unit", "Definition"], ([f"`{name}`", *words] for name, words in MEASURES.items())
        ),
        "interventions": table(
            ["Kind", "Level", "What it does"],
            [
                *([f"`{kind.name}`", kind.level_is, kind.does] for kind in INTERVENTIONS.values()),
                ["`setting:KEY`", "the setting's value", "Changes the world as `--env-arg` does, such as a top speed"],
            ],
        ),
        "commands": command_pages(),
        "api": api_pages(),
        "metrics": table(["Metric", "Scenarios", "Unit", "Better", "Definition"], map(metric_row, METRICS.values())),
    }
    return re.sub(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", lambda m: m[1] + tables[m[2]] + m[3], text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")

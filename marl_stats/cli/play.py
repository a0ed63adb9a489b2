"""The commands that play episodes."""

from pathlib import Path
from typing import Any

import click

import marl_stats
from marl_stats.cli.flags import command_of
from marl_stats.errors import MarlStatsError, note
from marl_stats.planning.config import config_keys, named_options
from marl_stats.toml_files import read_toml

DEFAULT_CONFIG = Path("configs", "default.toml")


@command_of(marl_stats.collect)
@click.argument("words", nargs=-1, metavar="[SCENARIO MODEL [RUN]]")
@click.option("--config", metavar="FILE", help="Options as TOML; typed ones win.  [default: configs/default.toml]")
def collect(words: tuple[str, ...], config: str | None, **typed: Any) -> None:
    """Play episodes with trained checkpoints, and store everything that happened.

    Prints the store's path. Running it again is harmless: a finished store is kept and an unfinished
    one resumes. With more runs or more episodes, only the new episodes are played.
    """
    if len(words) > 3:
        raise MarlStatsError(
            f"collect takes SCENARIO MODEL RUN, and not also {words[3]!r}. Repeat --run for more runs."
        )
    for name, word in zip(("scenario", "model", "run"), words, strict=False):
        if name == "scenario" and typed.get(name, word) != word:
            raise MarlStatsError(f"The scenario is given as both {word} and {typed[name]}. Give one of them.")
        typed[name] = word if name == "scenario" else (word, *typed.get(name, ()))
    stores = marl_stats.collect(**_over_config(typed, config))
    for store in stores if isinstance(stores, list) else [stores]:
        click.echo(store)


@command_of(marl_stats.run_study, "study")
def study(**options: Any) -> None:
    """Go from a folder of models, or a study's file, to a report.

    Without FILE, it plays what the folder allows: own teams, mixed teams or a tournament, stages of training, the
    listening tests and random play. It says its plan first, and saves that as study.toml for you to edit.

    Writes stores, tables, figures and the report, and prints the report's path. Running it again does only what has
    changed.
    """
    click.echo(marl_stats.run_study(**options))


def _over_config(typed: dict[str, Any], config: str | None) -> dict[str, Any]:
    file = config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)
    saved = named_options(read_toml(file), config_keys(marl_stats.collect, "progress"), str(file)) if file else {}
    if saved and not config:
        note(f"{file} sets {', '.join(saved)}.")
    # These two say the same thing in different ways, so typing either overrides both.
    if typed.keys() & {"models", "checkpoint"}:
        saved = {name: value for name, value in saved.items() if name not in ("models", "checkpoint")}
    merged = {
        name: saved[name] | typed[name]
        for name in typed
        if isinstance(saved.get(name), dict) and isinstance(typed[name], dict)
    }
    return saved | typed | merged

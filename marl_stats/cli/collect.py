from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import marl_stats
from marl_stats import defaults
from marl_stats.cli import options
from marl_stats.cli.config import named_options, read_toml
from marl_stats.errors import MarlStatsError, note

DEFAULT_CONFIG = Path("configs", "default.toml")


@click.command(context_settings={"show_default": True})
@click.argument("words", nargs=-1, metavar="[SCENARIO MODEL [RUN]]")
@click.option(
    "--models",
    metavar="DIR",
    help="Holds <scenario>/<model>/run<N>/.  [default: ./models, else the examples]",
)
@click.option("--scenario", metavar="NAME", help="Needed where there are several.")
@click.option("--model", metavar="NAME", help="Needed where there are several.")
@click.option(
    "--checkpoint",
    multiple=True,
    metavar="PATH",
    help="A run, or a quoted pattern of runs, in place of --models. Repeatable.",
)
@click.option("--run", multiple=True, metavar="N", help="This run's own team. Repeatable.  [default: every run]")
@options.exclude_run
@click.option("--incremental", multiple=True, metavar="E|all", help="Use incremental/model_ep<E>.pt. Repeatable.")
@click.option("--mixed/--no-mixed", "--mixed_policies", "mixed", help="Also seat agents of different runs together.")
@click.option("--mix-by", type=click.Choice(defaults.MIX_BY), default="seat", help="'side' keeps each side together.")
@click.option("--max-lineups", type=int, default=defaults.MAX_LINEUPS, help="Past this, play a balanced sample.")
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="AGENT=PATH",
    callback=options.pairs,
    help="Give an agent's or a side's seat to another run or model, or to 'random'. Repeatable.",
)
@click.option("--episodes", "--n_episodes", "episodes", type=int, default=defaults.EPISODES, help="For each lineup.")
@click.option(
    "--steps",
    "--episode_length",
    "steps",
    type=int,
    help="An episode's longest length.  [default: 25, or the environment's own]",
)
@click.option("--seed", type=int, default=defaults.SEED, help="Decides the starts.")
@click.option(
    "--rules",
    metavar="NAME",
    help="openai, iqbal, pettingzoo-1.22, pettingzoo-1.23 or mpe2.  [default: inferred, and printed]",
)
@click.option(
    "--env-arg",
    "env_args",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.typed_pairs,
    help="A setting of the scenario, such as N=4. Repeatable.",
)
@click.option(
    "--actions",
    type=click.Choice(defaults.ACTION_MODES),
    help="How outputs become actions.  [default: greedy, or the format's usual]",
)
@click.option(
    "--policy-arg",
    "policy_args",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.typed_pairs,
    help="A setting that the file lacks, such as planner=shooting. Repeatable.",
)
@click.option("--frame-skip", type=int, help="Repeat each action this often, in Gymnasium.  [default: 1; Atari 4]")
@click.option(
    "--listening", is_flag=True, help="Also test whether agents listen: muted, scrambled and forced messages."
)
@click.option(
    "--save-gifs", "--save_gifs", "save_gifs", is_flag=True, help="Animate the first episodes, beside the store."
)
@click.option("--gif-episodes", type=int, default=defaults.GIF_EPISODES, help="How many --save-gifs animates.")
@click.option("--fps", type=float, default=defaults.FPS, help="Frames a second, for --save-gifs.")
@click.option(
    "--env",
    metavar="ID|MODULE:FACTORY",
    help="A Gymnasium id, or a function that makes the environment from --env-arg.",
)
@click.option(
    "--engine", type=click.Choice(defaults.ENGINES), default="builtin", help="'pettingzoo' plays in the real mpe2."
)
@click.option(
    "--check-rules/--no-check-rules", default=True, help="Warn if the rules make a team worse than random play."
)
@click.option(
    "--record", multiple=True, metavar="NAMES", help="Store only these, such as reward,benchmark.  [default: all]"
)
@click.option("--save-images", is_flag=True, help="Also store the images that agents see.")
@click.option("--save-stats", "--save_stats", "save_stats", is_flag=True, help="Also write the five .npy arrays.")
@click.option("--out", metavar="PATH", help="[default: outputs/<scenario>/<model>/<what was played>.zarr]")
@click.option("--overwrite", is_flag=True, help="Replace the store at --out, once the new one is whole.")
@click.option("--workers", type=int, help="[default: all cores]")
@options.scheduler
@click.option("--device", default="cpu", help="cpu, cuda or cuda:N, for the built-in simulator and the policies.")
@click.option("--config", metavar="FILE", help="TOML with these names; options win.  [default: configs/default.toml]")
@click.pass_context
def collect(ctx: click.Context, /, words: tuple[str, ...], config: str | None, **values: Any) -> None:
    """Play episodes with trained checkpoints, and store everything that happened.

    Prints the store's path. Running it again is harmless: a finished store is kept and an unfinished
    one resumes.
    """
    typed = {name: value for name, value in values.items() if ctx.get_parameter_source(name) != ParameterSource.DEFAULT}
    if len(words) > 3:
        raise MarlStatsError(
            f"collect takes SCENARIO MODEL RUN, and not also {words[3]!r}. Repeat --run for more runs."
        )
    for name, word in zip(("scenario", "model", "run"), words, strict=False):
        if name != "run" and typed.get(name, word) != word:
            raise MarlStatsError(f"The {name} is given as both {word} and {typed[name]}. Give one of them.")
        typed[name] = (word, *typed.get(name, ())) if name == "run" else word
    click.echo(marl_stats.collect(**_over_config(typed, config, list(values))))


def _over_config(typed: dict[str, Any], config: str | None, names: list[str]) -> dict[str, Any]:
    file = config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)
    saved = named_options(read_toml(file), names, str(file)) if file else {}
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

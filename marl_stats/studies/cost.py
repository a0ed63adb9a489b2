"""Say what a study is about to play, and what that takes."""

from collections.abc import Mapping, Sequence

from rich.filesize import decimal

from marl_stats.errors import counted, note
from marl_stats.planning.plan import Plan


def announce(plans: Mapping[str, Sequence[Plan]]) -> None:
    """`plans` holds those of each of the study's tables, with those of their interventions."""
    note("The study plays:")
    for name, own in plans.items():
        lineups, episodes = sum(len(plan.manifest.lineups) for plan in own), own[0].request.episodes
        tests = ", with the listening tests" if own[0].request.listening else ""
        note(f"  {name}: {counted(lineups, 'lineup')} x {counted(episodes, 'episode')}{tests}, {_size(own)}")
    every = [plan for own in plans.values() for plan in own]
    steps = sum(plan.blueprint.episodes * plan.manifest.steps for plan in every)
    note(
        f"In all, that is {counted(sum(plan.blueprint.episodes for plan in every), 'episode')} with up to "
        f"{counted(steps, 'step')}, and {_size(every)} before compression. What is stored already is not played again."
    )


def _size(plans: Sequence[Plan]) -> str:
    return decimal(sum(plan.blueprint.episodes * plan.blueprint.layout.episode_bytes() for plan in plans))

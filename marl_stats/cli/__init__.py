"""The command line: one short module for each command, over the public API."""

import click

from marl_stats.cli.collect import collect
from marl_stats.cli.messages import Commands
from marl_stats.cli.summarize import summarize


@click.group(cls=Commands, commands=[collect, summarize], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="marl-stats")
def main() -> None:
    """Evaluate trained multi-agent policies, alone and in teams mixed from different runs.

    \b
    Try it on the packaged examples:
      marl-stats collect --run 3 --mixed
      marl-stats summarize
    """

"""The command line, over the public functions."""

import click

from marl_stats.cli.checks import check_port, inspect, verify
from marl_stats.cli.files import export, import_arrays, plot, replay, report
from marl_stats.cli.messages import Commands
from marl_stats.cli.play import collect, study
from marl_stats.cli.tables import communication, compare, crossplay, metrics, rank, robustness, summarize

_COMMANDS = [
    *(study, collect, summarize, crossplay, communication, compare, rank, robustness, plot, replay, report),
    *(export, import_arrays, inspect, verify, check_port, metrics),
]


@click.group(cls=Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="marl-stats")
def main() -> None:
    """Evaluate trained multi-agent policies, alone and in teams mixed from different runs.

    \b
    Try it on the packaged examples:
      marl-stats study
      marl-stats collect --run 3 --mixed
      marl-stats summarize
    """

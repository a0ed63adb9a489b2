"""The command line: one short module for each command, over the public API."""

import click

from marl_stats.cli import (
    collect,
    communication,
    compare,
    crossplay,
    export,
    import_arrays,
    inspect,
    metrics,
    plot,
    replay,
    report,
    summarize,
    verify,
)
from marl_stats.cli.messages import Commands

_COMMANDS = [
    collect.collect,
    summarize.summarize,
    crossplay.crossplay,
    communication.communication,
    compare.compare,
    plot.plot,
    replay.replay,
    report.report,
    export.export,
    import_arrays.import_arrays,
    inspect.inspect,
    verify.verify,
    metrics.metrics,
]


@click.group(cls=Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="marl-stats")
def main() -> None:
    """Evaluate trained multi-agent policies, alone and in teams mixed from different runs.

    \b
    Try it on the packaged examples:
      marl-stats collect --run 3 --mixed
      marl-stats summarize
    """

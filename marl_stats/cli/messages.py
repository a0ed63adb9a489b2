"""Notes, warnings and errors as single lines on standard error."""

import atexit
import gc
import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import click

from marl_stats.cli.flags import as_flags
from marl_stats.cli.terminal import firm_interrupts, whole_output
from marl_stats.errors import MarlStatsError, MarlStatsWarning, file_errors, logger, spelling

_INTERRUPTED = 130


def _one_line(message: object) -> str:
    return "".join(character if character.isprintable() else " " for character in as_flags(str(message)))


class _Notes(logging.Handler):
    """Prints each note and each warning once."""

    def __init__(self) -> None:
        super().__init__()
        self._say = cache(partial(click.echo, err=True))

    def emit(self, record: logging.LogRecord) -> None:
        self._say(_one_line(record.getMessage()))

    def show_warning(self, message: Warning | str, *details: Any, **more: Any) -> None:
        self._say(f"{click.style('Warning:', fg='yellow')} {_one_line(message)}")


@contextmanager
def _reporting() -> Iterator[None]:
    handler, level = _Notes(), logger.level
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A path that is not UTF-8 is printed as its own bytes, so that a script can open it.
        sys.stdout.reconfigure(errors="surrogateescape")
    earlier_spelling = spelling.set(as_flags)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", MarlStatsWarning)
            warnings.showwarning = handler.show_warning
            yield
    finally:
        spelling.reset(earlier_spelling)
        logger.removeHandler(handler)
        logger.setLevel(level)


class Commands(click.Group):
    """Runs each command with its notes, warnings and errors printed as lines."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Python's last collection would spend a sixth of a short command on objects that are about to go anyway.
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, not of the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with firm_interrupts(), whole_output(), file_errors(), _reporting():
                return super().invoke(ctx)
        except MarlStatsError as error:
            raise click.ClickException(_one_line(error)) from error
        except click.UsageError as error:
            # Without its context, click leaves out the usage block.
            raise click.UsageError(_one_line(error.format_message())) from error
        except KeyboardInterrupt:
            resume = " Run the same command to resume." if ctx.invoked_subcommand in ("collect", "study") else ""
            click.echo(f"Interrupted.{resume}", err=True)
            ctx.exit(_INTERRUPTED)

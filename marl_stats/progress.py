"""A progress bar on standard error, or occasional lines where that is a log file."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 10
Item = TypeVar("Item")


@contextmanager
def progress_bar(what: str, total: int, done: int = 0, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show progress while the block runs. Yields the function to call with each amount of finished work."""
    console = Console(stderr=True)
    columns = (TextColumn(what, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    live = console.is_terminal or console.is_jupyter
    last_line = time.monotonic()
    with Progress(*columns, console=console, disable=not (shown and live), transient=True) as bar:
        task = bar.add_task(what, total=total, completed=done)

        def advance(amount: int) -> None:
            nonlocal done, last_line
            done += amount
            bar.advance(task, amount)
            if shown and not live and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                console.print(f"{what}: {done:,} of {total:,}", markup=False, highlight=False)
                last_line = time.monotonic()

        yield advance


def tracked(items: Iterable[Item], what: str, total: int, *, shown: bool) -> Generator[Item, None, None]:
    """Yield the items while a progress bar counts them."""
    with progress_bar(what, total, shown=shown) as advance:
        for item in items:
            yield item
            advance(1)

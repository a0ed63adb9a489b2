"""The package's errors, warnings and notes."""

import difflib
import importlib
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

logger = logging.getLogger("marl_stats")
# Respells the options in a message for whoever is calling. A command sets it while it runs.
spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)
_is_silenced = ContextVar("is_silenced", default=False)
# Each is whether it is a warning, and its text.
Messages = list[tuple[bool, str]]
_overheard: ContextVar[Messages | None] = ContextVar("overheard", default=None)


class MarlStatsError(Exception):
    """A problem that the user can put right. The message names the cause and the way out."""


class Unavailable(MarlStatsError):
    """The stores are sound, but do not hold what was asked for. A report leaves such a part out."""


class NotComparable(Unavailable):
    """Models were played under different conditions."""


class NeedsOverwrite(MarlStatsError):
    """A store is damaged, or holds another plan. Collecting with `overwrite` would replace it."""


class MarlStatsWarning(UserWarning):
    """The work goes on, but its numbers may not mean what the user thinks."""


@contextmanager
def file_errors() -> Iterator[None]:
    """Turn the system's refusal of a path, such as one that is too long, into a `MarlStatsError`."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise MarlStatsError(f"Cannot use {error.filename}: {error.strerror}. Check that path.") from error


@contextmanager
def silenced() -> Iterator[None]:
    """Drop notes and warnings, for work that is only tried."""
    earlier = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(earlier)


@contextmanager
def overhearing() -> Iterator[Messages]:
    """Yield a list that also gets each note and warning."""
    messages: Messages = []
    earlier = _overheard.set(messages)
    try:
        yield messages
    finally:
        _overheard.reset(earlier)


def _is_heard(message: str, *, is_warning: bool) -> bool:
    if not _is_silenced.get() and (messages := _overheard.get()) is not None:
        messages.append((is_warning, message))
    return not _is_silenced.get()


def warn(message: str) -> None:
    """Issue a `MarlStatsWarning`."""
    if _is_heard(message, is_warning=True):
        warnings.warn(message, MarlStatsWarning, stacklevel=2)


def note(message: str) -> None:
    """Say what was chosen on the user's behalf. Commands print notes; Python logs them at INFO."""
    if _is_heard(message, is_warning=False):
        logger.info(message)


def unknown(kind: str, name: str, known: Iterable[str], error: type[MarlStatsError] = MarlStatsError) -> MarlStatsError:
    """The error for a name that is not among the known ones.

    >>> print(unknown("rule set", "mpe", ["openai", "mpe2"]))
    Unknown rule set 'mpe' (did you mean 'mpe2'?). Choose from: openai, mpe2.
    """
    choices = list(known)
    close = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.75)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    way_out = f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
    return error(f"Unknown {kind} {name!r}{hint}. {way_out}")


def counted(count: int, noun: str) -> str:
    """A count with its noun, in the singular or the plural.

    >>> counted(1, "run"), counted(9000, "episode")
    ('1 run', '9,000 episodes')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MarlStatsError(
            f"This needs {error.name}, which is not installed. In marl-stats' folder, run: pip install '.[{extra}]'"
        ) from error

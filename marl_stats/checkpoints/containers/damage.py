"""Turn whatever a reader raises for a broken file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from marl_stats.checkpoints.weights import Malformed

_LONGEST_LINE = 500


@contextmanager
def refusing_damage() -> Iterator[None]:
    """No library lists what it raises for bytes that it does not expect. OverflowError stands for our own limits."""
    try:
        yield
    except ImportError:
        raise
    except Malformed as error:
        # A name from the file can hold anything, and a refusal is one line.
        error.args = ("".join(letter if letter.isprintable() else "?" for letter in str(error)[:_LONGEST_LINE]),)
        raise
    except OverflowError as error:
        raise Malformed(f"is damaged or too large to read ({error})") from error
    except Exception as error:
        raise Malformed("is truncated or damaged") from error

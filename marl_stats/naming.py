"""Names as people type, sort and save them."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from marl_stats.errors import MarlStatsError, require_extra

PathLike = str | os.PathLike[str]
STOCK_SCENARIOS = (
    *("simple", "simple_adversary", "simple_crypto", "simple_push", "simple_reference", "simple_speaker_listener"),
    *("simple_spread", "simple_tag", "simple_world_comm"),
)
# Goes before the name of a user's scenario that is called like a stock one.
CUSTOM = "custom_"
RANDOM = "random"  # The run, the model and the hashes of a seat that plays at random.
FINAL = "final"  # The stage of a checkpoint that is not incremental.
# What all the examples have for a model's folder, so that their stores do not depend on where we are installed.
PACKAGED = "packaged examples"
DEFAULT_FOLDER = Path("outputs")


def natural_key(name: str) -> list[str | int]:
    """A sort key that orders the numbers within names by their value.

    >>> sorted(["run10", "run2"], key=natural_key)
    ['run2', 'run10']
    """
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def run_name(run: int | str) -> str:
    """A run's name as stores hold it, from a number or a name.

    >>> run_name(3), run_name("3"), run_name("Run3"), run_name("seed-a")
    ('run3', 'run3', 'run3', 'seed-a')
    """
    number = re.fullmatch(r"(?:run)?([0-9]+)", str(run), re.IGNORECASE)
    return f"run{int(number[1])}" if number else str(run)


def plain_name(name: str) -> str:
    """A name in one spelling, whatever its case and dashes."""
    return name.lower().replace("-", "_")


def as_known(name: str, known: Iterable[str]) -> str:
    """The known name that is meant, whatever its case and dashes. Unless that is a single one, the name itself.

    >>> as_known("Listener-0", ["listener_0"]), as_known("A", ["a", "A"]), as_known("b", ["a"])
    ('listener_0', 'A', 'b')
    """
    meant = {other for other in known if plain_name(other) == plain_name(str(name))}
    return meant.pop() if len(meant) == 1 else name


def namesake_of(scenario: str) -> str:
    """The stock scenario that a user's own is named after. For any other scenario, its own plain name.

    >>> namesake_of("custom_simple_spread_v3")
    'simple_spread'
    """
    return plain_scenario(scenario.removeprefix(CUSTOM))


def plain_scenario(name: str) -> str:
    """A scenario's name as stores hold it: without a version, which the rule set records.

    >>> plain_scenario("Simple-Spread_v3")
    'simple_spread'
    """
    return re.sub(r"_v[0-9]+$", "", plain_name(name))


def as_unicode(text: str) -> str:
    r"""Text that UTF-8 can hold. A byte of a file's name in another encoding is spelt out, and not guessed at.

    >>> print(as_unicode(b"caf\xe9".decode(errors="surrogateescape")))
    caf\xe9
    """
    if text.isascii():
        return text
    spelt = re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) - 0xDC00:x}", text)
    return spelt.encode(errors="backslashreplace").decode()


def shortened(text: str, width: int) -> str:
    """The text cut to a width, with a hash at its end so that different texts stay different."""
    if len(text) <= width:
        return text
    return f"{text[: width - 9]}~{hashlib.sha256(as_unicode(text).encode()).hexdigest()[:8]}"


def file_name(text: str) -> str:
    """The text as a short file name that is safe on every system.

    >>> file_name("../my run:1")
    '_my run_1'
    """
    return shortened(re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text).strip(". ") or "_", 60)


def user_path(path: PathLike) -> Path:
    """A local path with ~ expanded, or for s3://... an object that works like one."""
    if not is_remote(path):
        if scheme := re.match(r"([a-z][a-z0-9+]+)://", str(path)):
            raise MarlStatsError(f"{scheme[0]} paths are not supported. Give a local path, or an s3:// one.")
        return Path(path).expanduser()
    require_extra("s3fs", "s3")
    # Other machines write there too, so listings must not be remembered.
    return require_extra("upath", "s3").UPath(str(path).rstrip("/"), use_listings_cache=False)


def is_remote(path: object) -> bool:
    """Whether a path is on object storage."""
    return str(path).startswith("s3://")


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas for a message, with a count of those beyond `most`.

    >>> listed(range(5), most=3)
    '0, 1, 2 and 2 more'
    """
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def joined(names: Iterable[str]) -> str:
    """Names as the subject of a sentence.

    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last

"""Fit users' names, however long and in whatever script, into the room that a figure has for them."""

import re
import string
from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len, chop_cells

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def width_of(text: str) -> int:
    """The width of a text's longest line, in Latin letters. A Chinese character takes two."""
    return max(map(cell_len, text.splitlines()), default=0)


def wrapped(text: str, width: int) -> str:
    """The text in lines of at most this width. A word is broken only if it is too long, and then best at a separator.

    >>> wrapped("a long name", 6), wrapped("seed_1234", 6), wrapped("多智能体模型", 6)
    ('a long\\nname', 'seed_\\n1234', '多智能\\n体模型')
    """
    lines = [""]
    for piece in _unbreakable(text, width):
        if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def _unbreakable(text: str, width: int, separators: Sequence[str] = (" ", "_/+")) -> list[str]:
    if cell_len(text.rstrip()) <= width:
        return [text]
    if not separators:
        return chop_cells(text, width)
    parts = re.split(f"(?<=[{separators[0]}])", text)
    return [piece for part in parts for piece in _unbreakable(part, width, separators[1:])]


def fitted(names: Sequence[str], width: int) -> list[str]:
    """The names, each cut to a width. Different names stay different.

    What is cut is the same stretch of each: the one nearest the middle whose loss leaves them all apart.

    >>> fitted(["maddpg_lr0.01_batch1024/run1", "maddpg_lr0.05_batch1024/run1", "random"], 19)
    ['maddpg_lr0.01…/run1', 'maddpg_lr0.05…/run1', 'random']
    """
    for head in sorted(range(width), key=lambda head: abs(head - width // 2)):
        cut = [_cut(name, head, width) for name in names]
        if len(set(cut)) == len(set(names)):
            return cut
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names), start=1)}
    return [
        name if cell_len(name) <= width else f"{_cut(name, width // 2, width - 4)} #{numbers[name]}" for name in names
    ]


def in_lines(names: Sequence[str], width: int, most: int) -> list[str]:
    """The names, each wrapped to a width and cut to at most this many lines."""
    for room in range(width * most, width - 1, -2):
        shown = [wrapped(name, width) for name in fitted(names, room)]
        if all(lines.count("\n") < most for lines in shown):
            return shown
    return fitted(names, width)


def _cut(name: str, head: int, width: int) -> str:
    if cell_len(name) <= width:
        return name
    return _start(name, head) + ELLIPSIS + _start(name[::-1], width - head - 1)[::-1]


def _start(text: str, width: int) -> str:
    """It never ends within a number, whose rest would read as another one."""
    end = sum(total <= width for total in accumulate(map(cell_len, text)))
    return text[:end].rstrip(string.digits) if text[end : end + 1].isdecimal() else text[:end]

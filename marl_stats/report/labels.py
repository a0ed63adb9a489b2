"""Fit users' names, however long and in whatever script, into the room that a figure has for them."""

from collections.abc import Sequence
from itertools import accumulate

from rich.cells import cell_len, chop_cells

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def width_of(text: str) -> int:
    """The width of a text's longest line, in Latin letters. A Chinese character takes two."""
    return max(map(cell_len, text.splitlines()), default=0)


def wrapped(text: str, width: int) -> str:
    """The text in lines of at most this width, broken at spaces where it has any.

    >>> wrapped("a long name", 6), wrapped("多智能体模型", 6)
    ('a long\\nname', '多智能\\n体模型')
    """
    lines: list[str] = []
    for word in (piece for whole in text.split(" ") for piece in chop_cells(whole, width)):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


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
    cut = fitted(names, width * most)
    at_spaces = [wrapped(name, width) for name in cut]
    return [
        lines if lines.count("\n") < most else "\n".join(chop_cells(name, width + 1))
        for name, lines in zip(cut, at_spaces, strict=True)
    ]


def _cut(name: str, head: int, width: int) -> str:
    if cell_len(name) <= width:
        return name
    return _start(name, head) + ELLIPSIS + _start(name[::-1], width - head - 1)[::-1]


def _start(text: str, width: int) -> str:
    return text[: sum(total <= width for total in accumulate(map(cell_len, text)))]

"""Find fonts for names in scripts that matplotlib's own font lacks."""

from collections.abc import Iterable
from functools import cache

from matplotlib import get_cachedir
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from marl_stats.errors import warn

# matplotlib asks for a glyph in this one last, and gets a box for every character.
_BOXES = "Last Resort"


def cover_all_scripts(figure: Figure) -> None:
    """Let the figure's texts fall back on installed fonts, and warn of characters that none of those has."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    lacking = _lacking(findfont(FontProperties()), {letter for text in texts for letter in text.get_text()} - {"\n"})
    families = []
    for family, file in _installed().items() if lacking else ():
        if (still_lacking := _lacking(file, lacking)) != lacking:
            families.append(family)
            lacking = still_lacking
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if lacking:
        warn(
            f"No font that matplotlib knows has {' '.join(sorted(lacking)[:5])}, so figures show boxes there. Give "
            f"other names with `rename`, or install a font such as Noto Sans CJK and delete {get_cachedir()}."
        )


def _lacking(file: str, letters: Iterable[str]) -> set[str]:
    try:
        font = get_font(file)
    except (OSError, RuntimeError):  # A font that has been removed since, or one of pictures.
        return set(letters)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


@cache
def _installed() -> dict[str, str]:
    """The file of each family's plain face, those without serifs first."""
    plain = (one for one in fontManager.ttflist if one.style == "normal" and one.weight in (400, "normal", "regular"))
    in_order = sorted(plain, key=lambda one: ("Sans" not in one.name or "Mono" in one.name, one.name))
    return {one.name: one.fname for one in in_order if not one.name.startswith(_BOXES)}

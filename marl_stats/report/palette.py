"""The colours of every figure, which are safe for colour-blind readers. Marks differ in shape or dash as well."""

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
HEAT = "cividis"


def colour_of(index: int) -> str:
    """The colour of the line, the seat or the model with this index."""
    return COLOURS[index % len(COLOURS)]

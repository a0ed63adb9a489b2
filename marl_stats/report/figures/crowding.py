"""Keep the labels of a figure's axes from running into each other."""

from itertools import pairwise

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator


def thin_crowded_labels(figure: Figure) -> bool:
    """Lay the figure out, and keep only every second, third or later label where all would not fit.

    Returns whether any label was dropped.
    """
    # Ticks also take their style when they are first drawn.
    figure.draw_without_rendering()
    named = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if _has_names(axis)]
    strides = [_stride(axis) for axis in named]
    for axis, stride in zip(named, strides, strict=True):
        if stride > 1:
            names = [text.get_text() for text in axis.get_ticklabels()]
            axis.set_ticks(axis.get_ticklocs()[::stride], names[::stride])
    return any(stride > 1 for stride in strides)


def _has_names(axis: Axis) -> bool:
    return isinstance(axis.get_major_locator(), FixedLocator)


def _stride(axis: Axis) -> int:
    boxes = [text.get_window_extent() for text in axis.get_ticklabels()]
    fitting = (step for step in range(1, len(boxes)) if not any(a.overlaps(b) for a, b in pairwise(boxes[::step])))
    return next(fitting, max(len(boxes), 1))

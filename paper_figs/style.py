"""The one style: the Okabe-Ito colours, type that is legible at print size, and TrueType fonts in PDFs."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442")
BLUE, ORANGE, _, RED, _, SKY, _ = COLOURS
GREY, PALE_BLUE, PALE_RED = "#666666", "#BFE3F7", "#F5C9A6"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
COLUMN, PAGE = 3.4, 7.0
"""Widths of one column and of a two-column page, in inches."""

_FONTS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
_SETTINGS: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "font.size": 8,
    "image.cmap": "cividis",
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    **_FONTS,
    "savefig.dpi": 200,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}


def context() -> AbstractContextManager[None]:
    """Apply the style inside a `with` block, leaving Matplotlib's global settings as they were."""
    return matplotlib.style.context(["default", _SETTINGS])


class _TrueType(Figure):
    """A figure that embeds TrueType fonts whoever saves it."""

    def savefig(self, fname: Any, **options: Any) -> None:  # type: ignore[override]
        shared = hasattr(fname, "get_pagecount")  # `PdfPages` embeds its fonts later, by the settings of that time
        with matplotlib.rc_context({} if shared else _FONTS):
            super().savefig(fname, **options)


def without_crowded_ticks(figure: Figure) -> Figure:
    """Drop the minor ticks of logarithmic axes that span over three decades. They take half the time of drawing."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() == "log"):
        low, high = sorted(axis.get_data_interval())
        if high > 1e3 * low:
            axis.minorticks_off()
    return figure


def canvas(
    rows: int = 1, columns: int = 1, width: float = COLUMN, height: float = 2.6, **options: Any
) -> tuple[Figure, Any]:
    """A figure of the given size in inches and its axes. `options` go to `Figure.subplots`."""
    figure = _TrueType(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)

"""Figures. Each module has one function, `draw(data)`, from a run's data to a Matplotlib figure."""

import importlib.util
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Data = Mapping[str, Any]

__all__ = ["Data", "figure", "plot", "render"]


def figure(name: str, data: Any) -> "Figure":
    """The figure `name` in the project's style. Its `savefig` embeds TrueType fonts.

    Args:
        data: a run, an ensemble, a stored record, or the `data` of one. "collapse" takes a list of runs.
    """
    from paper_figs import curves, style

    module = f"paper_figs.{name}"
    if not (name.isidentifier() and importlib.util.find_spec(module)) or not hasattr(
        importlib.import_module(module), "draw"
    ):
        raise ValueError(f"There is no figure {name!r}; give training, or a name from `induction figures --list`.")
    with style.context():
        return style.without_crowded_ticks(importlib.import_module(module).draw(curves.data_of(data)))


def plot(
    runs: Any,
    ax: "Axes | None" = None,
    y: str = "kl",
    stage: int | None = None,
    labels: str | Sequence[str] | None = None,
    **look: Any,
) -> "Axes":
    """Draw runs against time on logarithmic axes. An ensemble is its median, with the band of 80% of its seeds.

    Args:
        runs: a run or an ensemble, solved or loaded; or a list of them; or a dict of them by label.
        ax: the axes to draw on. The default is those of a new figure.
        y: a column of `run.to_frame()`, such as "kl", "a" or "attention_1".
        stage: the stage to draw. By default each is drawn against its own time, in a line style of its own.
        labels: the legend's text. The default names the settings in which the runs differ.
        look: further arguments of `Axes.plot`, such as `color`.

    Returns:
        The axes.
    """
    from paper_figs import curves, style

    if ax is None:
        with style.context():
            return plot(runs, style.canvas()[1], y, stage, labels, **look)
    curves.overlay(ax, runs, y, stage, labels, look)
    return ax


def render(name: str, data: Any) -> dict[str, bytes]:
    """The figure `name` as the contents of a PDF and a PNG file, by suffix."""
    from paper_figs import style

    drawn = figure(name, data)
    files = {}
    with style.context():
        for suffix in ("png", "pdf"):
            buffer = io.BytesIO()
            drawn.savefig(buffer, format=suffix)
            drawn.set_layout_engine("none")  # the second format reuses the layout
            files[suffix] = buffer.getvalue()
    return files

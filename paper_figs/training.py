"""One run over time: the loss, the attention by lag and a, with Monte Carlo points over the closed forms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper_figs import Data, curves, style

_FAINT = 1e-7
_TITLES = {"p": "Stage 1: p moves, no norm", "a": "Stage 2: a moves, with the norm", "both": "p and a move together"}


def _kl_scale(axes: Axes, kl: np.ndarray) -> None:
    """A logarithmic axis if kl falls by a decade or more."""
    if kl.size and kl.min() > 0 and kl.max() > 10 * kl.min():
        axes.set_yscale("log")


def _attention_lines(axes: Axes, time: np.ndarray, attention: np.ndarray, lags: int) -> None:
    """The weight of each of the first `lags` over time, and of all the rest together."""
    for lag, weight in enumerate(attention.T[:lags]):
        if weight.any():
            axes.plot(time, weight, color=style.COLOURS[lag - 1], label=f"lag {lag}")
    rest = 1 - attention[:, :lags].sum(axis=1)
    if (rest > _FAINT).any():
        axes.plot(time, rest, "--", color=style.GREY, label=f"lags ≥ {lags}")
    axes.set_ylim(-0.04, 1.04)


def draw(data: Data) -> Figure:
    stages = data["stages"]
    width = style.PAGE if len(stages) > 1 else 1.2 * style.COLUMN
    figure, grid = style.canvas(3, len(stages), width, 5.0, sharex="col", squeeze=False)
    for number, (plan, (loss, attention, scalar)) in enumerate(zip(stages, grid.T, strict=True), start=1):
        history = curves.stage_of(data, "history", number)
        time, kl, error = history["time"], history["kl"], history["kl_stderr"]
        loss.set_title(_TITLES[plan["moves"]] + ("" if time.size else " (skipped)"))
        loss.plot(time, kl, label=plan["engine"] + (" (approximate)" if plan["approximate"] else ""))
        loss.fill_between(time, kl - 2 * error, kl + 2 * error, alpha=0.25, linewidth=0)
        _, *points = data["monte_carlo"][data["monte_carlo"][:, 0] == number].T
        if points[0].size:
            loss.errorbar(*points[:2], 2 * points[2], fmt="o", color=style.RED, label="Monte Carlo, ±2 s.e.")
        _kl_scale(loss, kl)
        loss.legend(loc="lower left" if plan["moves"] == "both" else "upper right")
        _attention_lines(attention, time, history["attention"], min(max(4, data["order"] + 2), 7))
        scalar.plot(time, history["a"])
        scalar.update_datalim([(1.0, 0.0)], updatex=False)
        scalar.set(xlabel="flow time (η × steps)", xscale="log" if time.size else "linear")
    for axes, label in zip(grid[:, 0], ("kl = L − L* + log(1 + Sε)", "attention weight", "a"), strict=True):
        axes.set_ylabel(label)
    shown = next((axes for axes in grid[1, ::-1] if axes.get_legend_handles_labels()[0]), None)
    if shown is not None:
        shown.legend(loc="best", ncols=2)
    return figure

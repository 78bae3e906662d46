"""One run or one ensemble over time: kl in each stage, and what moves in it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper_figs import Data, curves, style

_FAINT, _UNSEEN = 1e-9, 1e-3
_TITLES = {"p": "p moves, no norm", "a": "a moves, with the norm", "both": "p and a move together"}
_MEASURES = ("stage", "time", "loss", "excess", "kl", "kl_stderr", "loss_stderr", "time_stderr")
_MOST_LINES = 24


def _kl(axes: Axes, data: Data, number: int, history: Data) -> None:
    """If kl falls far, the axis is logarithmic, and what is left of the fall shows the rate."""
    time, kl, error = history["time"], history["kl"], history["kl_stderr"]
    approximate = " (first order in a)" * data["stages"][number - 1]["approximate"]
    label = f"median and 80% of {len(data['runs'])} seeds" if "runs" in data else "population"
    curves.curve(axes, data, "kl", number, label=label + approximate)
    if "runs" not in data:
        axes.fill_between(time, kl - 2 * error, kl + 2 * error, alpha=0.25, linewidth=0)
    points = data.get("monte_carlo", np.empty((0, 4)))
    _, when, sampled, spread = points[points[:, 0] == number].T
    if when.size:
        axes.errorbar(when, sampled, 2 * spread, fmt="o", color=style.RED, label="sampled, ±2 s.e.")
    if kl.size and kl.max() > 2 * kl.min() > 0:
        if not data["stages"][number - 1].get("fresh") and kl[-1] < 1.001 * kl.min():
            left = np.where(kl - kl[-1] > kl[-1] / 100, kl - kl[-1], np.nan)
            axes.plot(time, left, "--", color=style.GREY, label="kl less its final value")
        curves.log_axis(axes)
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_ylabel("kl")
    axes.legend(loc="best")


def _attention(axes: Axes, data: Data, number: int, history: Data) -> None:
    """The weight of the first lags and of all the rest together, on a scale that shows how fast they vanish."""
    lags = min(data["order"] + 2, len(style.COLOURS), history["attention"].shape[1])
    for lag in np.flatnonzero(history["attention"][:, :lags].any(axis=0)):
        curves.curve(
            axes, data, f"attention_{lag}", number, color=style.COLOURS[lag - 1 if lag else 3], label=f"lag {lag}"
        )
    rest = 1 - history["attention"][:, :lags].sum(axis=1)
    if "runs" not in data and (rest > _FAINT).any():
        axes.plot(
            history["time"], np.where(rest > _FAINT, rest, np.nan), "--", color=style.GREY, label=f"lags ≥ {lags}"
        )
    axes.set_ylabel("attention weight")
    if history["time"].size:
        axes.set_yscale("log")
        axes.set_ylim(max(axes.get_ylim()[0], 1e-7), 1.5)
        axes.legend(loc="lower left", ncols=2)


def _scalar(axes: Axes, data: Data, number: int, _: Data) -> None:
    curves.curve(axes, data, "a", number)
    axes.set_ylabel("a")


def _observed(axes: Axes, data: Data, number: int, history: Data) -> None:
    """Any model's observed numbers, a colour for each name: the entries that move most in this stage."""
    columns = {name: value for name, value in history.items() if name not in _MEASURES and value.size}
    tables = {name: value.reshape(len(value), -1).astype(float) for name, value in columns.items()}
    moving = {name: table for name, table in tables.items() if np.ptp(table, axis=0).any()}
    for index, (name, table) in enumerate(moving.items()):
        most = np.argsort(-np.ptp(table, axis=0))[: max(1, _MOST_LINES // len(moving))]
        lines = axes.plot(history["time"], table[:, most], color=f"C{index}", linewidth=1.2 if len(most) == 1 else 0.6)
        lines[0].set_label(name.replace("$", r"\$").lstrip("_"))
    axes.set_ylabel("value")
    if moving:
        axes.legend(loc="best", ncols=1 + len(moving) // 5)


def _start(history: Data) -> float:
    """The time before which nothing can be seen to happen."""
    changes = [
        abs(value - value[0]).reshape(len(value), -1).max(axis=1)
        for name, value in history.items()
        if name in ("kl", "attention", "a")
    ]
    seen = np.any([change > _UNSEEN * change.max() for change in changes], axis=0)
    return max(history["time"][seen.argmax()] / 2, history["time"][0] / 1.3)


def draw(data: Data) -> Figure:
    if "history_time" not in data:
        raise ValueError("The figure `training` is of one run; draw several with paper_figs.plot.")
    plans, reduced = data["stages"], "norm" in data["stages"][0]
    lower: dict[str, list[Any]] = {"p": [_attention], "a": [_scalar], "both": [_attention, _scalar]}
    if len(plans) == 1:
        count = 3 if reduced else 2
        figure, grid = style.canvas(1, count, style.PAGE, 2.5, sharex=True, squeeze=False)
    else:
        figure, grid = style.canvas(2, len(plans), style.PAGE, 4.2, sharex="col")
    for number, (plan, panels) in enumerate(zip(plans, grid if len(plans) == 1 else grid.T, strict=True), start=1):
        history = curves.stage_of(data, "history", number)
        for panel, axes in zip([_kl, *(lower[plan["moves"]] if reduced else [_observed])], panels, strict=True):
            panel(axes, data, number, history)
        if history["time"].size:
            panels[0].set(xscale="log", xlim=(_start(history), 1.3 * history["time"][-1]))
        for axes in panels if len(plans) == 1 else panels[-1:]:
            axes.set_xlabel(curves.time_label([plan]))
        what = _TITLES[plan["moves"]] if reduced else f"trains {plan['moves']}"
        how = f"; {plan.get('optimizer')}" * (plan.get("optimizer", "gd") not in ("gd", "flow", "optax"))
        how += f"; batches of {plan['batch']:,}" if plan.get("batch") else ""
        title = what + (how if history["time"].size else " (skipped)")
        if len(plans) > 1:
            panels[0].set_title(f"Stage {number}: {title}", parse_math=False)
    figure.suptitle(curves.problem_title(data) + f": {title}" * (len(plans) == 1), parse_math=False)
    return figure

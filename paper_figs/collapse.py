"""Stage 1 at several lengths: against time, and against time over the plateau's length."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, curves, style


def draw(data: Data) -> Figure:
    runs = sorted(curves.members(data), key=lambda run: float(run["length"]))
    if not all(np.isfinite(run.get("half_time") or np.nan) for run in runs):
        raise ValueError(
            "A run has no plateau to rescale by; give runs of solve in which a lag reached half the weight."
        )
    figure, (raw, rescaled, growth) = style.canvas(1, 3, style.PAGE, 2.5)
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(runs)))
    for run, colour in zip(runs, colours, strict=True):
        first = run["history_stage"] == 1
        time, kl, attention = (run[f"history_{name}"][first] for name in ("time", "kl", "attention"))
        left, weight = (kl - kl[-1]) / (kl[0] - kl[-1]), attention[:, attention[-1].argmax()]
        raw.plot(time[1:], left[1:], color=colour, label=curves.setting("length", run["length"]))
        rescaled.plot(time / run["half_time"], left, color=colour)
        growth.plot(time / run["half_time"], weight[0] / weight, color=colour)
    halves = [run["half_time"] for run in runs]
    raw.set(xscale="log", xlim=(min(halves) / 30, max(halves) * 10), ylabel="share of the fall to come")
    raw.set_xlabel(curves.time_label([run["stages"][0] for run in runs]))
    growth.plot([0, 1], [1, 0], "k--", linewidth=0.8, label=r"$1 - t/t_{1/2}$")
    growth.set_ylabel("$w(0)/w(t)$, for the winning lag")
    growth.legend()
    for axes in (rescaled, growth):
        axes.set(xlim=(0, 1.6), xlabel=r"$t/t_{1/2}$")
    figure.legend(*raw.get_legend_handles_labels(), loc="outside lower center", ncols=min(len(runs), 6))
    figure.suptitle(f"Stage 1: {curves.problem_title(runs[0], without=['length'])}")
    return figure

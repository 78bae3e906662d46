"""Makkuva et al.'s plane: the basins, the energy's levels and the global minima, under one run's path or several."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dynamics.models.makkuva_basins import SADDLE, Makkuva
from paper_figs import Data, curves, style


def draw(data: Data) -> Figure:
    figure, axes = style.canvas(width=1.3 * style.COLUMN, height=3.6)
    runs = curves.members(data)
    ((_, p), (q, _)) = runs[0]["prior_kernels"][0]
    model = Makkuva(p, q)
    reach = [max(2.0, *(1.1 * abs(run[f"history_{name}"]).max() for run in runs)) for name in ("e", "w")]
    e, w = np.meshgrid(*(np.linspace(-limit, limit, 400) for limit in reach))
    axes.contourf(e, w, model.reaches_bigram(e, w), [-0.5, 0.5, 1.5], colors=[style.PALE_RED, style.PALE_BLUE])
    levels = model.energy(0.0, SADDLE) + np.arange(-4, 6)
    for side in (w < 0, w > 0):
        energy = np.where(side, model.energy(e, w), np.nan)
        axes.contour(e, w, energy, levels, colors=style.GREY, linewidths=0.3, linestyles="solid")
    axes.contour(e, w, model.gap(e, w), [model.best_gap], colors=style.BLUE, linestyles="solid")
    for run in runs:
        axes.plot(run["history_e"], run["history_w"], "o-", color="k", markevery=[-1])
    axes.plot(0, SADDLE, "x", color=style.RED, markersize=5)
    axes.set(title=f"p = {p:g}, q = {q:g}", xlabel="e", ylabel="w")
    keys = [
        Patch(color=style.PALE_BLUE, label="reaches the bigram"),
        Patch(color=style.PALE_RED, label="sticks at the unigram"),
        Line2D([], [], color=style.BLUE, label="global minima"),
        Line2D([], [], color=style.GREY, linewidth=0.5, label="equal energy"),
        Line2D([], [], color="k", marker="o", label="a run and its end"),
        Line2D([], [], color=style.RED, marker="x", markersize=5, linestyle="none", label="saddle"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure

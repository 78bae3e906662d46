"""The share of SGD runs that find lag 1, by batch size; and `paths` of the critical batch size, by target."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest

from paper_figs import Data, panels, style


def draw(data: Data) -> Figure:
    figure, (shares, sizes) = style.canvas(1, 2, style.PAGE)
    for (name, counts), marker in zip(data["formed"].items(), style.MARKERS, strict=False):
        share = np.divide(counts, data["seeds"])
        ends = np.transpose([binomtest(count, data["seeds"]).proportion_ci(0.68, "wilson") for count in counts])
        shares.errorbar(data["batches"][: len(counts)], share, abs(ends - share), marker=marker, label=name)
    shares.set(xscale="log", xlabel="batch size", ylabel="share of runs in which lag 1 wins", ylim=(0, 1.03))
    panels.whole_ticks(shares, data["batches"])
    shares.legend(title="target and step size", title_fontsize=7)
    for (name, path), colour in zip(data["paths"].items(), ("k", style.GREY), strict=False):
        sizes.errorbar(path.time, path.batch, path.batch_stderr, marker="o", color=colour, label=name)
    sizes.set(yscale="log", xlabel="flow time", ylabel=r"critical batch size, tr Σ / $|\nabla L|^2$")
    sizes.legend(title="target", title_fontsize=7)
    return figure

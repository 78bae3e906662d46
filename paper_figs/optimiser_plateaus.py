"""The plateau's length against T. `steps` maps each optimiser's name to a mean and its error at each of `lengths`."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    figure, axes = style.canvas()
    for (name, rows), marker in zip(data["steps"].items(), style.MARKERS, strict=False):
        axes.errorbar(data["lengths"], *np.transpose(rows), marker=marker, label=name)
    axes.set(xscale="log", yscale="log", xlabel="length T", ylabel="steps to half weight on lag 1")
    axes.legend()
    return figure

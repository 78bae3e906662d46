"""Nichani et al.'s model after training: layer 1's attention over the true graph, its growth, and A2."""

import numpy as np
from matplotlib.figure import Figure

from dynamics._support.packing import unpack
from dynamics.models.nichani_graphs import Nichani
from paper_figs import Data, curves, panels, style


def draw(data: Data) -> Figure:
    figure, (graph, growth, matrix) = style.canvas(1, 3, style.PAGE, 2.4, width_ratios=(1.2, 1.2, 0.8))
    params, parents = unpack(data, "params"), np.array(data["parents"])
    figure.colorbar(panels.attention_map(graph, Nichani.attention(params)), shrink=0.8)
    (children,) = np.nonzero(parents >= 0)
    size = min(8, 130 / len(parents))
    graph.plot(parents[children], children, "o", color=style.RED, mfc="none", ms=size, mew=size / 6)
    graph.set(title="Layer 1; rings mark the parents", xlabel="attended position", ylabel="position")
    history = curves.stage_of(data, "history", 1)
    looks = {"on_parent": (style.BLUE, "weight on the parent"), "root_drift": (style.ORANGE, "a root, from uniform")}
    for name, (colour, label) in looks.items():
        growth.plot(history["time"], history[name], color=colour, linewidth=0.6)[0].set_label(label)
    growth.set(title="Each row in stage 1", xlabel=curves.time_label(data["stages"][:1]), ylim=(-0.03, 1.25))
    growth.ticklabel_format(axis="x", scilimits=(-2, 4))
    growth.legend(loc="upper left")
    panels.signed_matrix(matrix, params["A2"], "A2")
    return figure

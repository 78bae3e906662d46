"""kl times its predicted power of T, against log T, for the model and for the Bayes floor."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    cells, lengths = [cell for cell in data["cells"] if "floor" in cell], np.array(data["lengths"], dtype=float)
    figure, panels = style.canvas(1, len(cells), style.PAGE, 2.4, squeeze=False)
    larger = f"model, ε = T$^{{-{data['eps_power']:g}}}$"
    names, handles = {"model": "model, ε = 1/(T+1)", "larger_eps": larger, "floor": "Bayes floor"}, {}
    for axes, cell in zip(panels[0], cells, strict=True):
        for (key, name), colour, marker in zip(names.items(), style.COLOURS, style.MARKERS, strict=False):
            if key in cell:
                kl, error = np.array([cell[key]["kl"], cell[key]["stderr"]]) * lengths ** cell["power"]
                handles[name] = axes.errorbar(lengths, kl, 2 * error, fmt=marker + "-", color=colour, linewidth=0.7)
        title = f"S = {cell['states']}, α = {cell['alpha']:g}, r = {cell['power']:g}"
        axes.set(title=title, xscale="log", xlabel="length T", ylim=(0, None))
    panels[0, 0].set_ylabel("T$^r$·kl (bars: ±2 s.e.)")
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=len(handles))
    return figure

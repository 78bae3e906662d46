"""The order-k model at its best a: T·kl over its predicted limit, and that a times the margin, against T."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    figure, (rates, scalars) = style.canvas(1, 2, style.PAGE, 2.8)
    lengths, handles = np.array(data["lengths"], dtype=float), []
    for case, marker in zip(data["cases"], style.MARKERS, strict=False):
        label = f"S = {case['states']}, k = {len(case['weights'])}, margin {case['margin']:.3f}"
        look = {"fmt": marker + "-", "markerfacecolor": "none", "markersize": 4, "linewidth": 0.7, "label": label}
        for axes, key, scale in ((rates, "length_times_kl", 1 / case["limit"]), (scalars, "a", case["margin"])):
            value, error = scale * np.array([case[key]["value"], case[key]["stderr"]])
            line = axes.errorbar(lengths, value, 2 * error, **look)
        handles.append(line)
    rates.axhline(1, color=style.GREY, linestyle=":")
    handles += scalars.plot(lengths, np.log(lengths), ":", color=style.GREY, label="predicted level, or slope")
    rates.set(xscale="log", xlabel="length T", ylabel="T·kl over S$^k$(S−1)/2 (bars: ±2 s.e.)")
    scalars.set(xscale="log", xlabel="length T", ylabel="best a × margin")
    figure.legend(handles=handles, loc="outside lower center", ncols=4)
    return figure

"""The length of stage 1's plateau against T, with the prediction."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    figure, (times, ratios) = style.canvas(2, 1, height=3.3, sharex=True, height_ratios=(2, 1))
    lengths, measured, predicted = (np.array(data[name]) for name in ("lengths", "measured", "predicted"))
    times.loglog(lengths, measured, "o", label="gradient flow")
    times.loglog(lengths, predicted, "k--", label=r"$T/(a\,g_1 \log T)$")
    times.set_ylabel("time to half weight on lag 1")
    times.legend()
    ratios.plot(lengths, measured / predicted, "o-")
    ratios.axhline(1, color="k", linestyle="--")
    ratios.set(xlabel="length T", ylabel="ratio κ")
    return figure

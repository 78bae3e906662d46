"""Edelman et al.'s model: v by lag at three moments of training, and the trained W."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dynamics._support.packing import unpack
from paper_figs import Data, panels, style

_LAGS = 20


def draw(data: Data) -> Figure:
    figure, (lags, matrix) = style.canvas(1, 2, style.PAGE, 2.4, width_ratios=(2.2, 1))
    v, time = data["history_v"][:, :_LAGS], data["history_time"]
    way = np.linalg.norm(v - v[0], axis=1)
    for index in sorted({int((way >= share * way[-1]).argmax()) for share in (0.15, 0.5)} | {len(v) - 1}):
        lags.plot(v[index], "o-", label=f"at time {time[index]:.3g}")
    lags.axhline(0, color=style.GREY, linewidth=0.5)
    lags.xaxis.set_major_locator(MaxNLocator(integer=True))
    lags.set(title="The weight of each lag", xlabel="lag", ylabel="v")
    lags.legend()
    panels.signed_matrix(matrix, unpack(data, "params")["W"], "W")
    return figure

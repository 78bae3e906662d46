"""kl against T on log axes, with the bound, the sharp rate K/T and the controls."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    figure, axes = style.canvas(height=3.3)
    lengths, applies = np.array(data["lengths"], dtype=float), data["bound"] is not None
    series = [("trained", data["verdict"], data["kl"], data["kl_stderr"])]
    series += [
        (name, verdict, kl, error)
        for (name, verdict), kl, error in zip(
            data["controls"].items(), data["control_kl"], data["control_stderr"], strict=True
        )
    ]
    handles = []
    for index, (name, verdict, kl, error) in enumerate(series):
        label = f"{name}: {verdict}" if applies else name
        look = {"markerfacecolor": "none", "linewidth": 0.7} if index else {"zorder": 3}
        marker = style.MARKERS[index] + ("-" if index else "")
        handles.append(axes.errorbar(lengths, kl, 2 * np.array(error), fmt=marker, label=label, **look))
    if applies:
        handles += axes.plot(
            lengths, data["bound"], "k--", label=f"C·log(T+1)/(T+1)$^{{{data['c'] * data['gamma']:.3g}}}$"
        )
        axes.axvspan(lengths[0], lengths[(len(lengths) - 1) // 2], color="0.94", zorder=0)
        axes.text(0.06, 0.03, "C is fitted here", transform=axes.transAxes, color=style.GREY, fontsize=7)
    if isinstance(constant := data["sharp_constant"], float) and constant > 0:
        handles += axes.plot(
            lengths, constant / lengths, ":", color=style.GREY, zorder=4, label=f"K/T, K = {constant:.3g}"
        )
    axes.set_title(f"S = {data['states']}, " + (f"γ = {data['gamma']:.3g}" if applies else f"{data['prior']} prior"))
    axes.set(xscale="log", yscale="log", xlabel="length T", ylabel="kl (bars: ±2 s.e.)")
    figure.legend(handles=handles, loc="outside lower center", ncols=2, columnspacing=1.0)
    return figure

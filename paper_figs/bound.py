"""kl against T on log axes, with the bound, the predicted rate and the controls, which are also shown enlarged."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paper_figs import Data, style

_DASHES = ("-", (0, (4, 4)), (2, (1, 3)))


def _predicted_rate(axes: Axes, data: Data, lengths: np.ndarray) -> list[Line2D]:
    """K/T; or for Dirichlet rows with no K, the predicted law with its fitted coefficients."""
    if predicted := data.get("predicted_law"):
        curve = np.polyval(predicted["coefficients"], np.log(lengths)) / lengths ** predicted["exponent"]
        logs, power = "log T" if predicted["logs"] == 1 else "log²T", f"{predicted['exponent']:.3g}"
        label = f"({predicted['coefficients'][0]:.2g} {logs} + …)/T" + (f"$^{{{power}}}$" if power != "1" else "")
    elif isinstance(constant := data["sharp_constant"], float) and constant > 0:
        curve, label = constant / lengths, f"K/T, K = {constant:.3g}"
    else:
        return []
    return axes.plot(lengths, np.where(curve > 0, curve, np.nan), ":", color=style.GREY, zorder=4, label=label)


def draw(data: Data) -> Figure:
    figure, (enlarged, axes) = style.canvas(2, height=4.1, sharex=True, height_ratios=(1, 2.8))
    lengths, applies = np.array(data["lengths"], dtype=float), data["bound"] is not None

    def label(name: str, verdict: str) -> str:
        return f"{name}: {verdict}" if applies else name

    look = {"fmt": "o", "zorder": 3, "label": label("trained", data["verdict"])}
    handles = [axes.errorbar(lengths, data["kl"], 2 * np.array(data["kl_stderr"]), **look)]
    controls = zip(data["controls"].items(), data["control_kl"], data["control_stderr"], strict=True)
    for index, (control, kl, error) in enumerate(controls):
        # Controls can coincide, so each has its own dashes and they take turns to mark a length.
        turns = (index, len(data["controls"]))
        look = {"marker": style.MARKERS[index + 1], "markerfacecolor": "none", "markersize": 4, "markevery": turns}
        look |= {"linestyle": _DASHES[index % len(_DASHES)], "linewidth": 0.7 + 0.3 * index, "errorevery": turns}
        look["color"] = style.COLOURS[index + 1]
        handles.append(axes.errorbar(lengths, kl, 2 * np.array(error), label=label(*control), **look))
        enlarged.errorbar(lengths, kl, 2 * np.array(error), **look)
    enlarged.set_ylabel("controls' kl")
    if applies:
        handles += axes.plot(
            lengths, data["bound"], "k--", label=f"C·log(T+1)/(T+1)$^{{{data['c'] * data['gamma']:.3g}}}$"
        )
        axes.axvspan(lengths[0], lengths[(len(lengths) - 1) // 2], color="0.94", zorder=0)
        axes.text(0.06, 0.03, "C is fitted here", transform=axes.transAxes, color=style.GREY, fontsize=7)
    handles += _predicted_rate(axes, data, lengths)
    sizes = f"S = {data['states']}, " + (f"order {data['order']}, " if data["order"] > 1 else "")
    shape = f", α = {data['alpha']:g}" if data["prior"] == "dirichlet" else ""
    enlarged.set_title(sizes + (f"γ = {data['gamma']:.3g}" if applies else f"{data['prior']} prior{shape}"))
    axes.set(xscale="log", yscale="log", xlabel="length T", ylabel="kl (bars: ±2 s.e.)")
    figure.legend(handles=handles, loc="outside lower center", ncols=2, columnspacing=1.0)
    return figure

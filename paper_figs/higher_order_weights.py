"""Order-k limit weights beside those of largest margin, and the head start that lag k needs to win."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    orders = sorted({case["order"] for case in data["cases"]})
    figure, (*panels, starts) = style.canvas(
        1, len(orders) + 1, style.PAGE, 2.3, width_ratios=(*(k + 1 for k in orders), 7)
    )
    tilted = [case for case in data["cases"] if "winners" in case]
    handles = {}
    for case in data["cases"]:
        axes, shade = panels[orders.index(case["order"])], case["states"] - 2
        ranks = np.arange(1, case["order"] + 2)
        for draw in case["draws"]:
            falling = sorted(draw["weights"], reverse=True)
            look = {"color": style.COLOURS[shade], "markerfacecolor": "none", "markersize": 4}
            (handles[f"limit, S = {case['states']}"],) = axes.plot(
                ranks + 0.3 * shade - 0.15, falling, style.MARKERS[shade], **look
            )
        handles["largest margin"] = axes.hlines(
            [*case["widest_weights"], 0], ranks - 0.4, ranks + 0.4, "k", linewidth=0.8
        )
        axes.set(title=f"k = {case['order']}", xticks=ranks, xlabel="rank of weight", ylim=(-0.03, 0.7))
    panels[0].set_ylabel("attention weight")
    for row, case in enumerate(tilted):
        for column, lag in enumerate(case["winners"]):
            shade = style.PALE_RED if lag == case["order"] else "0.92"
            starts.text(column, row, lag, ha="center", va="center", bbox={"facecolor": shade, "linewidth": 0, "pad": 3})
    starts.set_xticks(range(len(data["tilts"])), [f"{tilt:g}" for tilt in data["tilts"]], rotation=90)
    starts.set_yticks(range(len(tilted)), [f"S = {case['states']}, k = {case['order']}" for case in tilted])
    starts.set(xlim=(-0.6, len(data["tilts"]) - 0.4), ylim=(len(tilted) - 0.5, -0.5))
    starts.set(title="Heaviest lag at the end", xlabel="head start of lag k in p")
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3)
    return figure

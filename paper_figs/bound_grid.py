"""The verdict, the exponent and the largest c over a grid of γ and S."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from paper_figs import Data, style

_SHADES = {"holds": style.PALE_BLUE, "vacuous": "#E6E6E6", "violated": style.PALE_RED}


def draw(data: Data) -> Figure:
    figure, (table, rates) = style.canvas(1, 2, style.PAGE, 2.5, width_ratios=(1.3, 1))
    gammas, states, verdicts = data["gammas"], data["state_counts"], np.array(data["verdicts"])
    codes = [[list(_SHADES).index(verdict) for verdict in row] for row in verdicts]
    table.pcolormesh(codes, cmap=ListedColormap(list(_SHADES.values())), vmin=-0.5, vmax=2.5, edgecolors="white")
    for (row, column), verdict in np.ndenumerate(verdicts):
        text = f"{verdict}\n{data['exponents'][row][column]:.3f}"
        table.text(column + 0.5, row + 0.5, text, ha="center", va="center")
    table.set_xticks(np.arange(len(gammas)) + 0.5, gammas)
    table.set_yticks(np.arange(len(states)) + 0.5, states)
    table.set(xlabel="γ", ylabel="S", title=f"Verdict at c = {data['c']:g}, and the exponent of kl")
    for count, largest, marker in zip(states, data["largest_c"], style.MARKERS, strict=False):
        rates.plot(gammas, largest, marker + "-", markerfacecolor="none", markersize=4, label=f"S = {count}")
    fine = np.linspace(gammas[0], gammas[-1])
    rates.plot(fine, 1 / fine, ":", color=style.GREY, label="1/γ")
    rates.axhline(data["c"], color="k", linestyle="--", label=f"c = {data['c']:g}")
    rates.set(xlabel="γ", ylabel="largest c not violated", ylim=(0, None), title="Does one c serve all?")
    rates.legend()
    return figure

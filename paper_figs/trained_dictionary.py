"""Accuracy of one trained attention layer at dictionary lookup, beside the published values and blind guesses."""

import itertools

from matplotlib.figure import Figure

from paper_figs import Data, panels, style

_ROW = ("layout", "start", "pairs", "states")


def draw(data: Data) -> Figure:
    rows = [(key, list(found)) for key, found in itertools.groupby(data["groups"], lambda g: [g[k] for k in _ROW])]
    figure, (grid,) = style.canvas(1, len(rows), min(style.COLUMN * len(rows), style.PAGE), squeeze=False)
    for axes, ((layout, start, pairs, states), groups) in zip(grid, rows, strict=True):
        widths = [group["width"] for group in groups]
        spread = [group["sd"]["accuracy"] if group["sd"] else 0 for group in groups]
        axes.errorbar(widths, [group["accuracy"] for group in groups], spread, marker="o", label="here, mean and SD")
        if known := [(group["width"], *group["published"]) for group in groups if group["published"]]:
            axes.errorbar(
                *zip(*known, strict=True), marker="s", mfc="none", ms=5, color=style.ORANGE, label="published"
            )
        if layout == "consecutive":
            axes.axhline(groups[0]["guess_commonest_value"], color=style.GREY, ls="--", label="the commonest value")
            axes.axhline(groups[0]["guess_any_token"], color=style.GREY, ls=":", label="any token of the context")
        name = "Consecutive" if layout == "consecutive" else f"{start.capitalize()} start"
        axes.set(xscale="log", xlabel="width", title=f"{name}\nn = {pairs}, N = {states}")
        panels.whole_ticks(axes, widths)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1] if layout == "consecutive" else 104)
    grid[0].set_ylabel("accuracy (%)")
    handles, labels = grid[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(2 * len(rows), 4))
    return figure

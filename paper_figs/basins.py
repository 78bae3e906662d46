"""`panels` maps titles to results of `dynamics.basins` on two coordinates, which `axes` may rename."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    panels = data["panels"]
    if not panels or any(len(found.grid) != 2 for found in panels.values()):
        raise ValueError("The figure needs at least one panel, each with a grid of two coordinates.")
    names = list(dict.fromkeys(name for found in panels.values() for name in sorted(found.counts)))
    few = len(names) <= len(style.COLOURS)
    colours = to_rgba_array(style.COLOURS) if few else colormaps["turbo"](np.linspace(0, 1, len(names)))
    figure, grid = style.canvas(1, len(panels), style.PAGE if len(panels) > 1 else style.COLUMN, 2.8, squeeze=False)
    for axes, (title, found) in zip(grid[0], panels.items(), strict=True):
        axes.pcolormesh(colours[np.vectorize(names.index)(found.labels.T)], edgecolors="white", linewidth=0.3)
        axes.tick_params("x", labelrotation=90)
        axes.set_title(title, parse_math=False)
        for axis, (name, values), given in zip(
            (axes.xaxis, axes.yaxis), found.grid.items(), data.get("axes", (None, None)), strict=True
        ):
            shown = np.arange(0, len(values), 1 + len(values) // 13)
            axis.set_ticks(shown + 0.5, [f"{values[index]:.3g}".replace("-", "−") for index in shown])
            axis.set_label_text(given or name, parse_math=bool(given))
    handles = [Patch(color=colour) for colour in colours[: len(names)]]
    legend = figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 2 * len(panels)))
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure

"""Both layers' attention on one sequence, before and after each stage."""

from matplotlib.figure import Figure

from paper_figs import Data, panels, style


def draw(data: Data) -> Figure:
    maps = data["maps"]
    figure, grid = style.canvas(2, len(maps), style.PAGE, 4.3, sharex=True, sharey=True)
    for column, title, layers in zip(grid.T, data["moments"], maps, strict=True):
        for axes, weights in zip(column, layers, strict=True):
            image = panels.attention_map(axes, weights)
        column[0].set_title(title)
        column[1].set_xlabel("key position")
    for layer, axes in enumerate(grid[:, 0], start=1):
        axes.set_ylabel(f"layer {layer}: query position")
    figure.colorbar(image, ax=grid, shrink=0.7, label="attention weight")
    return figure

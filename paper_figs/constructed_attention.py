"""The attention maps of Theorems 2 and 3 on one sequence."""

from matplotlib.figure import Figure

from paper_figs import Data, panels, style

_TITLES = (
    "Theorem 2, layer 1: head for $v$",
    "Theorem 2, layer 1: head for $u$",
    "Theorem 2, layer 2",
    "Theorem 3, layer 1",
    "Theorem 3, layer 2",
)


def draw(data: Data) -> Figure:
    figure, grid = style.canvas(2, 3, style.PAGE, 4.4, sharex=True, sharey=True)
    note = grid[1, 1]
    for axes, title, weights in zip([a for a in grid.flat if a is not note], _TITLES, data["maps"], strict=True):
        image = panels.attention_map(axes, weights)
        axes.set_title(title)
    note.set_axis_off()
    text = "Theorem 3 has no head for $u$:\nits MLP computes $u$ from $v$."
    note.text(0.5, 0.5, text, ha="center", va="center", transform=note.transAxes)
    for axes in grid[:, 0]:
        axes.set_ylabel("query position")
    for axes in grid[1]:
        axes.set_xlabel("key position")
    figure.suptitle(f"Order {data['shown']['order']}, on {''.join(map(str, data['tokens']))}")
    figure.colorbar(image, ax=grid, shrink=0.7, label="attention weight")
    return figure

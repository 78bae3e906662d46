"""Learnt attention beside the ideal induction head's: the paper's Figure 2, for each order."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, panels, style, trained


def draw(data: Data) -> Figure:
    groups = data["groups"]
    figure, grid = style.canvas(len(groups), 4, style.PAGE, 0.5 + 1.5 * len(groups), squeeze=False)
    for (profile, *images), group in zip(grid, groups, strict=True):
        order, lags = group["order"], trained.over_seeds(data, group, "lags")[:, : group["order"] + 6]
        built = np.zeros(lags.shape[1])
        built[1 : order + 1] = 3.0 ** np.arange(order) / ((3**order - 1) / 2)
        profile.bar(range(len(built)), built, color=style.SKY, alpha=0.5, label="Theorem 3")
        profile.plot(lags.T, "o-", color=style.RED, lw=0.7, ms=2)[0].set_label("learnt")
        profile.set(ylabel=f"order {order}: weight", ylim=(0, 1.02), xticks=range(0, len(built), 1 + len(built) // 10))
        for axes, weights in zip(images, data[f"maps_{group['runs'][0]}"], strict=True):
            image = panels.attention_map(axes, weights)
    titles = ("layer 1, by lag", "layer 1, learnt", f"layer {groups[0]['layers']}, learnt", "ideal induction head")
    for top, bottom, title, label in zip(grid[0], grid[-1], titles, ("lag", *["key position"] * 3), strict=True):
        top.set_title(title)
        bottom.set_xlabel(label)
    grid[0, 0].legend(loc="upper right", handlelength=1)
    figure.colorbar(image, ax=grid, shrink=0.7, label="attention weight (rows are queries)")
    return figure

"""Chen et al.'s model over training: the share of each subset of heads, each head's own lag, and a."""

import numpy as np
from matplotlib.figure import Figure

from dynamics.models.chen_subsets import Chen
from paper_figs import Data, curves, style


def draw(data: Data) -> Figure:
    figure, columns = style.canvas(1, 3, style.PAGE, 2.4)
    shares, attention, scalar = columns
    numbers = [min(number, len(data["stages"])) for number in (1, 2, 3)]
    first, second, third = (curves.stage_of(data, "history", number) for number in numbers)
    heads = data["history_attention"].shape[1]
    subsets = Chen(heads, heads).subsets
    for index in np.sort(np.argsort(-data["history_shares"].max(axis=0), kind="stable")[: len(style.COLOURS)]):
        shares.plot(first["time"], first["shares"][:, index], label=f"{{{', '.join(map(str, subsets[index]))}}}")
    for head, row in enumerate(data["history_attention"][-1]):
        label = f"head {head + 1}, lag {row.argmax() + 1}"
        attention.plot(second["time"], second["attention"][:, head, row.argmax()], label=label)
    scalar.plot(third["time"], third["a"])
    shares.legend(title="heads", title_fontsize=7)
    attention.legend()
    for axes, number, label in zip(columns, numbers, ("share of c²", "weight on the lag", "a"), strict=True):
        plan = data["stages"][number - 1]
        axes.set(title=f"Stage {number}", xlabel=curves.time_label([plan]), ylabel=label)
        axes.set_xscale("log" if plan["time"] else "linear")
    return figure

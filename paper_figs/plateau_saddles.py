"""Order-3 flows: kl beside that of k-grams on fewer lags, the weights, and the Hessian's lowest eigenvalue."""

from itertools import cycle

from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    cases = data["cases"]
    figure, grid = style.canvas(3, len(cases), style.PAGE, 4.8, sharex="col", squeeze=False)
    for case, (loss, weights, curvature) in zip(cases, grid.T, strict=True):
        time, kl, attention = (case["history"].columns[name][1:] for name in ("time", "kl", "attention"))
        loss.semilogx(time, kl, "k")
        for level, colour in zip(case["levels"], cycle(style.COLOURS[3:6])):
            name = f"k-gram on {{{', '.join(map(str, level['lags']))}}}"
            loss.axhline(level["kl"], linestyle="--", linewidth=0.8, color=colour, label=name)
        loss.set(title=case["title"], xlim=(10, None), ylim=(0, 1.1 * kl.max()))
        if case["levels"]:
            loss.legend(loc="lower left", labelspacing=0.1, borderaxespad=0.1)
        weights.plot(time, attention[:, 1:], label=[f"lag {lag}" for lag in range(1, attention.shape[1])])
        curvature.plot(time, time * case["lowest"][1:], "k")
        curvature.axhline(0, linewidth=0.5, color=style.GREY)
        curvature.set(xlabel="flow time", ylim=(-8, 4))
    for axes, name in zip(grid[:, 0], ("kl", "attention weight", "lowest eigenvalue × time"), strict=True):
        axes.set_ylabel(name)
    figure.legend(*grid[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure

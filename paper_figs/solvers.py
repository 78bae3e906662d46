"""Both stages over time: the flow, gradient descent and Monte Carlo SGD together."""

from typing import Any

from matplotlib.figure import Figure

from paper_figs import Data, curves, style

_LOOKS: dict[str, dict[str, Any]] = {
    "flow": {"label": "gradient flow", "color": style.BLUE, "zorder": 3},
    "gd": {"label": "gradient descent", "color": style.ORANGE, "linewidth": 3.5, "alpha": 0.7},
    "sgd": {
        "label": "Monte Carlo SGD (kl of one batch)",
        "color": "k",
        "linestyle": "none",
        "marker": "o",
        "markersize": 1.6,
        "zorder": 4,
    },
}


def draw(data: Data) -> Figure:
    figure, ((first_kl, second_kl), (weight, scalar)) = style.canvas(2, 2, style.PAGE, 3.8, sharex="col")
    for name, look in _LOOKS.items():
        first, second = (curves.stage_of(data, name, stage) for stage in (1, 2))
        first_kl.plot(first["time"], first["kl"], **look)
        weight.plot(first["time"], first["attention"][:, 1], **look)
        second_kl.plot(second["time"], second["kl"], **look)
        scalar.plot(second["time"], second["a"], **look)
    for axes, stage in ((weight, 1), (scalar, 2)):
        time = curves.stage_of(data, "gd", stage)["time"]
        axes.set(xscale="log", xlim=(time[0] / 1.5, time[-1] * 1.5), xlabel="flow time (η × steps)")
    first_kl.set(title="Stage 1", ylabel="kl")
    second_kl.set(title=f"Stage 2 (S = {data['states']}, γ = {data['gamma']:g}, T = {data['length']})", ylabel="kl")
    weight.set_ylabel("weight on lag 1")
    scalar.set_ylabel("a")
    second_kl.legend()
    return figure

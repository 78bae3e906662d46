"""Both stages over time: the flow, gradient descent and minibatch SGD together."""

from typing import Any

from matplotlib.figure import Figure

from paper_figs import Data, curves, style


def _looks(data: Data) -> dict[str, dict[str, Any]]:
    """Release 0.2.0 stored one variance-reduced descent as `sgd`."""
    real = f"SGD, batches of {data['batch']}: median and 80% of {data.get('seeds')} seeds"
    return {
        "flow": {"label": "gradient flow", "color": "k", "linestyle": "--", "linewidth": 0.9, "zorder": 4},
        "gd": {"label": "gradient descent", "color": style.ORANGE, "linewidth": 3, "alpha": 0.7},
        "sgd": {"label": real if "seeds" in data else "descent on Monte Carlo gradients", "color": style.BLUE},
    }


def draw(data: Data) -> Figure:
    figure, ((first_kl, second_kl), (weight, scalar)) = style.canvas(2, 2, style.PAGE, 4.0, sharex="col")
    shown = (first_kl, "kl", 1), (weight, "attention_1", 1), (second_kl, "kl", 2), (scalar, "a", 2)
    for name, look in _looks(data).items():
        for axes, column, stage in shown:
            curves.curve(axes, data, column, stage, ("low" if name == "sgd" else "", name, "high"), **look)
    for axes, stage in ((weight, 1), (scalar, 2)):
        time = curves.stage_of(data, "gd", stage)["time"]
        axes.set(xscale="log", xlim=(time[0] / 1.5, time[-1] * 1.5), xlabel="flow time (η × steps)")
    first_kl.set(title="Stage 1", ylabel="kl")
    second_kl.set(title="Stage 2", ylabel="kl")
    curves.log_axis(second_kl)
    weight.set_ylabel("weight on lag 1")
    scalar.set_ylabel("a")
    figure.suptitle(", ".join(curves.setting(name, data[name]) for name in ("states", "length", "gamma")))
    figure.legend(*scalar.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure

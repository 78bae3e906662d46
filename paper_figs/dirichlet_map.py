"""The measured exponent of kl on Dirichlet rows over S and α, with the predicted boundary (S-1)α = 1."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, style


def draw(data: Data) -> Figure:
    states, alphas = (sorted({cell[key] for cell in data["cells"]}) for key in ("states", "alpha"))
    queries = list(dict.fromkeys(cell["query"] for cell in data["cells"]))
    figure, panels = style.canvas(1, len(queries), style.PAGE, 2.5, sharey=True, squeeze=False)
    for axes, query in zip(panels[0], queries, strict=True):
        exponents = np.full((len(states), len(alphas)), np.nan)
        for cell in (cell for cell in data["cells"] if cell["query"] == query):
            row, column, law = states.index(cell["states"]), alphas.index(cell["alpha"]), cell["model"]["law"]
            exponents[row, column] = law["exponent"]
            text = f"{law['exponent']:.2f}" + ("\nlog" if law["log"] else "")
            shade = "white" if law["exponent"] < 0.55 else "black"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7, color=shade)
        mesh = axes.pcolormesh(exponents, vmin=0, vmax=1.05, edgecolors="white", linewidth=0.5)
        axes.set_xticks(np.arange(len(alphas)) + 0.5, [f"{alpha:.2g}" for alpha in alphas])
        axes.set_yticks(np.arange(len(states)) + 0.5, states)
        axes.set(xlabel="α", title=f"{query} query")
    edges = [sum((count - 1) * alpha <= 1 + 1e-9 for alpha in alphas) for count in states]
    first = panels[0, 0]
    boundary = first.stairs(edges, orientation="horizontal", baseline=None, color=style.RED, linewidth=2)
    first.set_ylabel("S")
    figure.colorbar(mesh, ax=panels, label="exponent of kl", pad=0.02)
    figure.legend([boundary], ["predicted: left of this, (S−1)α with logarithms; else 1"], loc="outside lower center")
    return figure

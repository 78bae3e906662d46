"""The temperature that one-layer dictionary lookup needs for 100% accuracy, against the width."""

from matplotlib.figure import Figure

from paper_figs import Data, panels, style


def draw(data: Data) -> Figure:
    figure, axes = style.canvas()
    widths = [row["width"] for row in data["widths"]]
    lines = {
        "worst_case": ("o-", "every dictionary (exact)"),
        "sampled": ("s--", f"{data['dictionaries']} random ones"),
    }
    for name, (form, label) in lines.items():
        axes.loglog(widths, [row[name] for row in data["widths"]], form, label=label)
    panels.whole_ticks(axes, widths)
    axes.set(xlabel="width 4F", ylabel="factor on the scores", title=f"n = {data['pairs']}, N = {data['symbols']}")
    axes.legend()
    return figure

"""Closed-form against Monte Carlo gradients, and Monte Carlo's error against the number of samples."""

import numpy as np
from matplotlib.figure import Figure

from paper_figs import Data, panels, style


def draw(data: Data) -> Figure:
    figure, (values, errors) = style.canvas(1, 2, style.PAGE, 2.6)
    names = [*(f"$p_{lag}$" for lag in range(len(data["exact"]) - 1)), "$a$"]
    places = np.arange(len(names))
    values.bar(places, data["exact"], 0.6, color=style.SKY, label="transfer (exact)")
    values.errorbar(places - 0.12, data["sampled"], 2 * data["sampled_stderr"], fmt="ko", label="Monte Carlo, ±2 s.e.")
    values.plot(places + 0.12, data["linear"], "s", color=style.RED, label="linear (approximate)")
    values.axhline(0, color="k", linewidth=0.5)
    values.set_xticks(places, names)
    values.set(xlabel="parameter", ylabel="gradient of L", title=f"T = {data['length']}, a = {data['a']:g}, no norm")
    values.legend()
    samples = np.array(data["sample_counts"], dtype=float)
    errors.loglog(samples, data["measured_error"], "o", color="k", label=f"measured over {data['seeds']} seeds")
    errors.loglog(samples, data["reported_error"], label="reported standard error")
    errors.loglog(
        samples, data["reported_error"][0] * np.sqrt(samples[0] / samples), ":", color=style.GREY, label="slope −1/2"
    )
    errors.set(xlabel="sequences", ylabel="root mean square error", title="Monte Carlo against the exact gradient")
    panels.whole_ticks(errors, data["sample_counts"])
    errors.legend()
    return figure

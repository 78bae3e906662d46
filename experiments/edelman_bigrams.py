"""Edelman et al.: Figure 6, the constants of Lemma A.1, and SGD's unigram plateau. It draws edelman.png.

Usage: python experiments/edelman_bigrams.py [--quick]
"""

import sys
from math import log

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynamics

C, RATE, BATCH = 0.02, 0.03, 64
quick = "--quick" in sys.argv
t, seeds, samples, steps = (6, 2, 64, 8) if quick else (100, 8, 2**15, 2000)
rows = []


def compare(name, published, replicates):
    error = np.std(replicates, ddof=1) / np.sqrt(len(replicates))
    rows.append({"quantity": name, "published": published, "ours": np.mean(replicates), "error": error})


def descents(t, **changes):
    """-∇ of the margin loss at the start, once for each seed: W's diagonal, its other entries, and v."""
    objective, params, _ = dynamics.models.edelman(2, t - 1, "margin", c=C)
    grads = [objective.using("monte-carlo", samples, t + s).estimate(params | changes).grad for s in range(seeds)]
    return -np.array([[np.trace(g["W"]) / 2, (g["W"][0, 1] + g["W"][1, 0]) / 2, *g["v"]] for g in grads]).T


def constants(t):
    """Lemma A.1's three constants, and the second step's signals at lags 0..3, each with an error like 1/t."""
    terms = np.array([(t - lag) * (t - lag + 1) / (2 * t) for lag in range(4)])[:, None]
    first = descents(t)[:3] / C
    return np.vstack([first[:2] * 6 / ((t + 1) * (t + 2)), first[2] / terms[0], descents(t, W=np.eye(2))[2:6] / terms])


stepped = C + RATE * descents(t)
figure_six = {"W on the diagonal": (0, 0.069), "W off it": (1, 0.031), "v at lag 0": (2, 0.0235), "v, last": (-1, 0.02)}
for name, (index, published) in figure_six.items():
    compare(f"Figure 6: {name}", published, stepped[index])
limits = {
    "Lemma A.1: K on the diagonal": (8 * log(2) - 5) / 12,
    "Lemma A.1: K off it": (7 - 10 * log(2)) / 6,
    "Lemma A.1: the step of v": 3 / 2 - 2 * log(2),
    "second step: lag 0": (1 - log(2)) / 3,
    "second step: lag 1, (A.51) with its last sign mended": (7 - 10 * log(2)) / 2 - (5 - 8 * log(2)) / 6,
    "second step: lag 2": np.nan,
    "second step: lag 3": np.nan,
}
if not quick:
    for (name, published), limit in zip(limits.items(), 2 * constants(2 * t) - constants(t), strict=True):
        compare(name, published, limit)

# SGD on the cross-entropy at every position. The paper tests at the last position alone.
objective, params, _ = dynamics.models.edelman(2, t - 1, "cross-entropy", c=C)
last = dynamics.Objective(objective.problem, lambda *given: objective.predict(*given)[-1], logits=True)
paths = [{} for _ in range(seeds)]
stage = dynamics.Stage(batch=BATCH, step_size=2e-3, steps=steps, target="token", samples=256)
dynamics.descend_many(
    objective.using(samples=256),
    params,
    stage,
    seeds=seeds,
    points=4,
    watch=lambda seed, _, time, params: paths[seed].update({round(time / 2e-3): params}),
)
published = {2_000: 0.085, 12_000: 0.125, 125_000: 0.033}
marks = [*published, 700, 1300, 1600, *np.linspace(0, np.sqrt(steps * BATCH), 3 if quick else 24) ** 2]
nearest = {mark: min(paths[0], key=lambda step: abs(step * BATCH - mark)) for mark in marks}
tests = [last.using("monte-carlo", samples // 16, seed) for seed in range(seeds)]
kl = {
    step: [test.estimate(path[step]).kl for test, path in zip(tests, paths, strict=True)]
    for step in sorted(set(nearest.values()))
}
for mark, value in published.items():
    compare(f"kl after {nearest[mark] * BATCH:,} sequences", value, kl[nearest[mark]])
dip = min((step for step in kl if step * BATCH < 12_000), key=lambda step: np.mean(kl[step]))
compare(f"kl at our dip, after {dip * BATCH:,}", published[2_000], kl[dip])


def unigram(params, tokens):
    counts = (tokens[:, None] == np.arange(2)).sum(axis=0) + params["prior"]
    return counts / counts.sum()


level = dynamics.Objective(objective.problem, unigram, samples=samples).estimate({"prior": 1.0})
rows.append({"quantity": "kl of the unigram", "published": 0.085, "ours": level.kl, "error": level.stderr.kl})
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.6f}".format, na_rep=""))

figure = Figure(figsize=(7, 2.8), layout="constrained")
curve, lags = figure.subplots(1, 2)
curve.plot(np.array(list(kl)) * BATCH / 1000, np.mean(list(kl.values()), axis=1), label=f"ours, {seeds} seeds")
curve.plot(np.array(list(published)) / 1000, list(published.values()), "o", label="read from Figure 12")
curve.axhline(level.kl, color="grey", linestyle="--", label="unigram")
curve.set(xlabel="sequences seen (thousands)", ylabel="kl at the last token", ylim=0)
curve.legend()
halfway = min(paths[0], key=lambda step: abs(step - steps / 2))
lags.bar(range(min(t, 16)), np.mean([path[halfway]["v"][:16] for path in paths], axis=0))
lags.set(xlabel="lag", ylabel=f"v after {halfway * BATCH:,} sequences", xticks=range(1, min(t, 16), 2))
figure.savefig("edelman.png", dpi=200)

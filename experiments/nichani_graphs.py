"""Nichani et al.: parents on random graphs, the χ² signal, and the bound with T_eff. It draws nichani.png.

Usage: python experiments/nichani_graphs.py [--quick]
Their paper's claims are limits, and their repository holds no number for this model.
"""

import sys

import numpy as np
import pandas as pd

import dynamics
import paper_figs
import theory

GAMMA = 0.3
quick = "--quick" in sys.argv
prior = dynamics.RegularPrior(2 if quick else 3, GAMMA)
lengths = [6] if quick else [16, 32, 64, 128]


def parents_signal(parents, a=1e-6):
    """The model's own pull towards a parent, over its rows. At A1 = 0 the gradient is that less the row's mean."""
    objective, params, _ = dynamics.models.nichani(prior, parents, a=a, eps=1e-6)
    signals = theory.graph_signals(prior, parents).value
    rows = np.flatnonzero(np.array(parents) >= 0)
    scale = prior.states * (len(parents) + 1) * (rows + 1) / a
    means = signals[rows].sum(axis=1) / (rows + 1)
    gradients = [objective.using(samples=2048, seed=seed).estimate(params).grad["A1"] for seed in range(8)]
    pulls = [np.mean(means - scale * gradient[rows, np.array(parents)[rows]]) for gradient in gradients]
    return f"{np.mean(pulls):.4f} ± {np.std(pulls, ddof=1) / np.sqrt(len(pulls)):.4f}"


rows, untrained = [], []
for length in lengths:
    parents = dynamics.models.random_parents(length)
    objective, params, stages = dynamics.models.nichani(prior, parents)
    untrained.append(objective.estimate(params))
    run = dynamics.descend(objective, params, stages, seed=length, points=32)
    found, drift = run.history.on_parent[-1] > 0.5, run.history.root_drift[-1]
    rows.append(
        {
            "T": length,
            "T_eff": theory.effective_length(parents),
            "outcome": run.outcome,
            "parents found": f"{found.sum()} of {len(found)}",
            "roots' median drift": np.median(drift),
            "largest": drift.max(),
            "kl": run.kl,
            "error": run.stderr.kl,
            "untrained": untrained[-1].kl,
        }
    )
    if length <= 32:
        paper_figs.figure("nichani", run).savefig("nichani.png", dpi=200)
table = pd.DataFrame(rows)
print(table.to_string(index=False, float_format="{:.4f}".format))

information = theory.graph_signals(prior, [-1, 0], samples=1024 if quick else 2**16)
print(f"Published signal, the χ² mutual information: {information.value[1, 0]:.4f} ± {information.stderr[1, 0]:.4f}")
if not quick:
    for length in (64, 128, 256):
        print(f"  the model's at T = {length}: {parents_signal(dynamics.models.random_parents(length))}")
    series, errors = (table["T_eff"].round(), table["kl"], GAMMA), [each.stderr.kl for each in untrained]
    for c in (1, 2, 3, 4, 5):  # the theorem leaves c open
        print(f"The bound in T_eff at c = {c}:", theory.judge(*series, c, table["error"], table["untrained"], errors))
    print(f"The largest c that the losses allow is {theory.largest_c(*series, table['error']):.2f}.")

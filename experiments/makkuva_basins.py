"""Makkuva et al.: the conserved energy, and the basins for p + q below and above 1. It draws makkuva-P-Q.png.

Usage: python experiments/makkuva_basins.py [--quick]
"""

import math
import sys

import numpy as np
import pandas as pd

import dynamics
import paper_figs

STARTS = {(0.9, 0.9): [(0.5, -0.3), (1, -0.3)], (0.1, 0.1): [(0.5, 0.5), (0.5, -2)], (0.5, 0.8): [(0.5, -1)]}
quick = "--quick" in sys.argv

rows = []
for (p, q), starts in list(STARTS.items())[: 1 if quick else None]:
    runs = [dynamics.descend(*dynamics.models.makkuva(p, q, e=e, w=w), tolerance=1e-10) for e, w in starts]
    for start, run in zip(starts, runs, strict=True):
        bigram = run.objective.predict.reaches_bigram(*start)  # by the energy alone
        rows.append(
            {
                "p, q": (p, q),
                "start": start,
                "end": f"({round(run.params['e'], 6) + 0:.6f}, {run.params['w']:.6f})",
                "outcome": run.outcome,
                "Δ": f"{round(run.history.gap[-1], 7) + 0:.7f}",
                "published Δ": f"{math.log((1 - p) * (1 - q) / (p * q)) if bigram else 0:.7f}",
                "kl": f"{run.kl:.4g}",
                "energy's drift": f"{np.ptp(run.history.energy):.0e}",
            }
        )
    paper_figs.figure("makkuva", runs).savefig(f"makkuva-{p}-{q}.png", dpi=200)
print(pd.DataFrame(rows).to_string(index=False))
print("The loss is exact, so the drift of the energy measures the solver's error.")

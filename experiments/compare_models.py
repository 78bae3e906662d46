"""The five reduced models on the same data: parameters, time on the plateau, and kl against the Bayes floor.

Usage: python experiments/compare_models.py [--quick]
The data are binary chains with flat Dirichlet rows, a uniform start and the query on the chain. The plateau ends at
the flow time when what picks the previous token holds half of its weight. kl is taken at the last token.
"""

import sys

import numpy as np
import pandas as pd

import dynamics
import theory
from dynamics import models

quick = "--quick" in sys.argv
prior = dynamics.DirichletPrior(2)


def on(problem, setup):
    """A paper's model, start and stages on other data."""
    own = setup.objective
    options = {"loss": own.cost, "logits": own.logits, "mechanism": own.mechanism, "observe": own.observe}
    return setup._replace(objective=dynamics.Objective(problem, own.predict, **options))


def entrants(length):
    """Each model's setup, and the share of the weight that is on the previous token, from a history."""
    problem, bare = (dynamics.Problem(prior, length, "chain", eps=eps) for eps in (None, 1e-100))
    yield "Makkuva", on(bare, models.makkuva(0.5, 0.5)), None
    if quick:
        return
    yield "Ekbote", dynamics.paper_setup(problem), lambda history: history.attention[:, 1]
    nichani = on(problem, models.nichani(prior, range(-1, length - 1)))
    yield "Nichani", nichani, lambda history: history.on_parent.mean(axis=1)
    edelman = on(bare, models.edelman(2, length, "cross-entropy"))
    yield "Edelman", edelman, lambda history: history.v[:, 1] ** 2 / (history.v**2).sum(axis=1)
    yield "Chen", models.chen(prior, length), lambda history: history.shares[:, 1]


def at_last_token(run):
    predict, states = run.objective.predict, run.problem.states
    if not run.objective.logits:
        return run
    last = dynamics.Objective(run.problem, lambda *given: predict(*given).reshape(-1, states)[-1], logits=True)
    return last.estimate(run.params)


rows = []
for length in [4] if quick else [16, 32, 64]:
    floor = theory.bayes_floor(dynamics.Problem(prior, length, "chain"), samples=256 if quick else 2**18)
    rows.append({"model": "Bayes floor", "T": length, "kl": floor.value, "error": floor.stderr})
    for name, setup, share in entrants(length):
        run = dynamics.descend(*setup, points=64)
        first, end = run.history.of_stage(1), at_last_token(run)
        row = {"model": name, "T": length, "kl": end.kl, "error": end.stderr.kl}
        row["parameters"] = sum(map(np.size, run.params.values()))
        if share:
            plateau = np.interp(0.5, np.maximum.accumulate(share(first)), first.time, right=np.nan)
            row |= {
                "outcome": run.outcome,
                "plateau": plateau,
                "its error": np.interp(plateau, first.time, first.time_stderr),
            }
        rows.append(row)
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format, na_rep=""))

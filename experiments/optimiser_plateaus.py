"""The length of stage 1's plateau against T, under the flow, momentum and Adam.

Usage: python experiments/optimiser_plateaus.py [--quick]. It leaves optimiser_plateaus.png in the current folder.
"""

import sys

import numpy as np
import optax

import dynamics
import paper_figs

QUICK = "--quick" in sys.argv
PRIOR = dynamics.RegularPrior(states=3, gamma=0.3)
LENGTHS, SEEDS = ([10], 2) if QUICK else ([30, 300, 3000, 30_000], 3)
RATE, MOMENTUM, ADAM_RATE = 200, 0.9, 0.03


def plateau(length, seed, **stage):
    """The time at which lag 1 has half of layer 1's weight, in the mean over the positions; and the heaviest lag."""
    times, shares = [], []

    def watch(_, time, params):
        weights = objective.predict.attention(params["p"])
        times.append(time)
        shares.append((weights[1] / weights.cumsum()[1:]).mean())

    problem = dynamics.Problem(PRIOR, length)
    objective = dynamics.Objective(problem, dynamics.models.Ekbote(3), "expansion", 32, seed)
    start = {"a": 0.05, "p": np.zeros(length + 1)}
    run = dynamics.descend(objective, start, dynamics.Stage(moves="p", **stage), points=4, watch=watch)
    return np.interp(0.5, np.maximum.accumulate(shares), times, right=np.nan), int(run.params["p"].argmax())


steps = {}
for length in LENGTHS:
    flow = [plateau(length, seed, time=2e4 + 100 * length) for seed in range(SEEDS)]
    enough = int(1.2 * flow[0][0] * (1 - MOMENTUM) / RATE) + 30
    stages = {
        f"momentum {MOMENTUM}, η = {RATE}": {"optimizer": optax.sgd(RATE, MOMENTUM), "steps": enough},
        f"Adam at {ADAM_RATE}, ε = 1e-8": {"optimizer": optax.adam(ADAM_RATE), "steps": 250},
        f"Adam at {ADAM_RATE}, ε = 1e-16": {"optimizer": optax.adam(ADAM_RATE, eps=1e-16), "steps": 150},
    }
    ends = {f"flow time / {RATE}": [(time / RATE, lag) for time, lag in flow]}
    for name, stage in list(stages.items())[: 1 if QUICK else None]:
        ends[name] = [plateau(length, seed, **stage) for seed in range(SEEDS)]
    for name, pairs in ends.items():
        counts, lags = zip(*pairs, strict=True)
        steps.setdefault(name, []).append((np.mean(counts), np.std(counts, ddof=1) / SEEDS**0.5))
        print("T = {}, {}: {:.2f} ± {:.2f} steps; heaviest lags {}".format(length, name, *steps[name][-1], lags))
paper_figs.figure("optimiser_plateaus", {"lengths": LENGTHS, "steps": steps}).savefig("optimiser_plateaus.png", dpi=200)

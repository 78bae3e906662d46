"""How small a batch can be before stage 1 of plain SGD no longer finds lag 1, beside the critical batch size.

Usage: python experiments/smallest_batch.py [--quick]. It leaves smallest_batch.png in the current folder.
"""

import sys

import dynamics
import paper_figs

QUICK = "--quick" in sys.argv
LENGTH, SEEDS, TIME = (4, 2, 4e3) if QUICK else (64, 64, 9.6e4)
CASES = [("token", 500)] if QUICK else [("token", 500), ("token", 2000), ("token", 8000), ("row", 8000)]
BATCHES = [4] if QUICK else [1, 2, 4, 8, 16, 32, 64]

problem = dynamics.Problem(dynamics.RegularPrior(states=3, gamma=0.3), LENGTH)
objective, start, (first, _) = dynamics.paper_setup(problem)
rough = first.objective.using("linear", 32)  # only for the history, which is not used: SGD draws its own sequences

formed = {}
for target, rate in CASES:
    counts = formed[f"{target}, η = {rate}"] = []
    for batch in BATCHES:
        stage = dynamics.Stage(moves="p", batch=batch, target=target, step_size=rate, time=TIME)
        runs = dynamics.descend_many(rough, start, stage, seeds=SEEDS, points=4)
        counts.append(sum(objective.mechanism(run.params)[0] for run in runs))
        if counts[-1] == SEEDS:
            break
    print(f"{target} targets, η = {rate}: lag 1 wins in {counts} of {SEEDS} runs at batches {BATCHES[: len(counts)]}")

paths = {}
for target in dict(CASES):
    stage = dynamics.Stage(moves="p", time=TIME)
    path = paths[target] = dynamics.critical_batch_path(
        first.objective.using("enumerate", 64) if QUICK else first.objective,
        start,
        stage,
        sampled=target == "token",
        points=2 if QUICK else 16,
    )
    for row in (0, -1):
        print(f"{target}: critical batch {path.batch[row]:.3g} ± {path.batch_stderr[row]:.1g} at {path.time[row]:.3g}")
data = {"batches": BATCHES, "seeds": SEEDS, "formed": formed, "paths": paths}
paper_figs.figure("smallest_batch", data).savefig("smallest_batch.png", dpi=200)

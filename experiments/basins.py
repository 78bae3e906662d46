"""Where the paper's model ends, over the initial a and p_1, in two stages and jointly.

Usage: python experiments/basins.py [--quick]. It leaves basins.png in the current folder.
"""

import math
import sys
from dataclasses import replace
from functools import partial

import numpy as np

import dynamics
import paper_figs

QUICK = "--quick" in sys.argv
PRIOR = dynamics.RegularPrior(states=3, gamma=0.3)
UNTRAINED = dynamics.gradient(dynamics.Problem(PRIOR, math.inf), p=[0], a=0, samples=4096).kl
SCALARS = [-1, 1] if QUICK else [-8, -4, -1, -0.05, 0.05, 1, 4, 8]
HEAD_STARTS = [0] if QUICK else [-8, -4, 0, 4]
GRID = {"a": SCALARS, "p1": HEAD_STARTS}
SEEDS = [0] if QUICK else [0, 1, 2]


def ending(run):
    if run.outcome == "converged":
        return "induction head"
    return f"{run.outcome} on " + (f"lag {run.attention.argmax()}" if run.kl < 0.97 * UNTRAINED else "the unigram")


def train(a, p1, seed, joint):
    problem = dynamics.Problem(PRIOR, math.inf)
    settings = {"points": 4, "samples": 1024, "tolerance": 1e-4, "target_kl": 1e-3, "seed": seed}
    return dynamics.solve(problem, "flow", joint=joint, a=a, p=[0, p1, 0, 0], **settings)


panels = {}
for name, joint in {"two stages": False, "joint": True}.items():
    each = [dynamics.basins(partial(train, seed=seed, joint=joint), ending, **GRID) for seed in SEEDS]
    agreed = np.all([found.labels == each[0].labels for found in each], axis=0)
    panels[name] = replace(each[0], labels=np.where(agreed, each[0].labels, "varies with the kernels drawn"))
    print(name, panels[name].counts)
paper_figs.figure("basins", {"panels": panels, "axes": ["initial a", "initial $p_1$"]}).savefig("basins.png", dpi=200)

# All lags, from p = 0. At T = 32 the flow from a = -1 is slow to settle, and is stopped.
for length, a, time in [] if QUICK else [(256, -0.05, None), (256, -1, None), (32, -0.05, None), (32, -1, 2e4)]:
    for joint in (False, True):
        problem, stage = dynamics.Problem(PRIOR, length), dynamics.Stage(time=time)
        run = dynamics.solve(problem, "flow", a=a, joint=joint, stage1=stage, points=4, tolerance=1e-3)
        print(f"T = {length}, a = {a}, {'joint' if joint else 'two stages'}: {run}")

"""Where the paper's model ends, over the initial a and p_1, in two stages and jointly.

Usage: python experiments/basins.py [--quick]. It leaves basins.png in the current folder.
"""

import math
import sys
from functools import partial

import dynamics
import paper_figs

QUICK = "--quick" in sys.argv
PRIOR = dynamics.RegularPrior(states=3, gamma=0.3)
SCALARS = [-1, 1] if QUICK else [-8, -4, -2, -1, -0.3, -0.05, 0.05, 0.3, 1, 2, 4, 8]
HEAD_STARTS = [0] if QUICK else [-8, -6, -4, -2, 0, 2, 4]


def ending(run):
    if run.outcome == "converged":
        return "induction head"
    return f"{run.outcome} on lag {run.attention.argmax()}, a {'>' if run.a > 0 else '<'} 0"


def train(a, p1, joint):
    problem = dynamics.Problem(PRIOR, math.inf)
    settings = {"points": 4, "samples": 1024, "tolerance": 1e-4, "target_kl": 1e-3}
    return dynamics.solve(problem, "flow", joint=joint, a=a, p=[0, p1, 0, 0], **settings)


panels = {}
for name, joint in {"two stages": False, "joint": True}.items():
    panels[name] = dynamics.basins(partial(train, joint=joint), ending, a=SCALARS, p1=HEAD_STARTS)
    print(name, panels[name].counts)
paper_figs.figure("basins", {"panels": panels, "axes": ["initial a", "initial $p_1$"]}).savefig("basins.png", dpi=200)

for length in () if QUICK else (32, 256):  # all lags, from p = 0
    for a in (-0.05, -1):
        two = dynamics.solve(dynamics.Problem(PRIOR, length), "flow", a=a, points=4)
        joint = dynamics.solve(two.problem, "flow", a=a, joint=True, stage1=dynamics.Stage(time=3e4), points=4)
        print(f"T = {length}, a = {a}\n  two stages: {two}\n  joint: {joint}")

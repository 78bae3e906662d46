"""The reduced model's attention on the start of one sequence, before and after each stage."""

import numpy as np

import dynamics
from dynamics._support.progress import Progress
from induction import stock
from induction.store import Record

FIGURES = ("attention",)
_LENGTH, _SHOWN = 256, 32


def compute(seed: int, progress: Progress) -> Record:
    problem, rng = stock.problem(_LENGTH), np.random.default_rng(seed)
    run = dynamics.solve(problem, "flow", seed=seed, progress=progress)
    tokens = dynamics.sample_chains(dynamics.sample_kernels(problem.prior, 1, rng), _SHOWN, rng)[0]
    moments = {
        "At the start": (run.history.p[0], run.history.a[0], False),
        "After stage 1": (run.p, run.history.a[0], False),
        "After stage 2": (run.p, run.a, True),
    }
    maps = np.array([dynamics.attention_maps(problem, p, a, tokens, norm) for p, a, norm in moments.values()])
    settings = {**stock.SETTINGS, "length": _LENGTH, "seed": seed}
    return Record("attention", settings, {"moments": list(moments)}, {"maps": maps, "tokens": tokens}, FIGURES)

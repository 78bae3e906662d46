"""Monte Carlo against the exact gradient, on a finite draw from the default prior so that `transfer` has no error."""

from typing import Any

import numpy as np

import dynamics
from dynamics._support.progress import Progress
from induction import stock
from induction.store import Record

FIGURES = ("gradients",)
_LENGTH, _KERNELS, _P, _A, _SEEDS = 127, 16, (0.0, 1.0, 0.0, 0.0), 0.5, 24
_SAMPLE_COUNTS = (256, 512, 1024, 2048, 4096, 8192)


def _vector(result: Any) -> np.ndarray:
    return np.append(result.grad_p, result.grad_a)


def compute(seed: int, progress: Progress) -> Record:
    kernels = dynamics.sample_kernels(stock.problem(_LENGTH).prior, _KERNELS, np.random.default_rng(seed))
    problem = dynamics.Problem(dynamics.FinitePrior(kernels), _LENGTH)
    arrays = {
        name: _vector(dynamics.gradient(problem, _P, _A, engine=engine))
        for name, engine in (("exact", "transfer"), ("linear", "linear"))
    }
    measured, reported = [], []
    for samples in _SAMPLE_COUNTS:
        progress("sampling", samples / _SAMPLE_COUNTS[-1])
        seeds = range(samples + seed * _SEEDS, samples + (seed + 1) * _SEEDS)
        estimates = [dynamics.gradient(problem, _P, _A, False, "monte-carlo", samples, each) for each in seeds]
        measured.append(np.sqrt(np.mean([(_vector(each) - arrays["exact"]) ** 2 for each in estimates])))
        reported.append(np.sqrt(np.mean([_vector(each.stderr) ** 2 for each in estimates])))
        if samples == _SAMPLE_COUNTS[0]:
            arrays |= {"sampled": _vector(estimates[0]), "sampled_stderr": _vector(estimates[0].stderr)}
    settings = {**stock.SETTINGS, "length": _LENGTH, "p": _P, "a": _A, "seeds": _SEEDS, "seed": seed}
    summary = {"sample_counts": _SAMPLE_COUNTS, "measured_error": measured, "reported_error": reported}
    return Record("gradients", settings, summary, {**arrays, "prior_kernels": kernels}, FIGURES)

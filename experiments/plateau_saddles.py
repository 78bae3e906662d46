"""At order 3 and T = ∞: is each plateau near a saddle, and does it realise a k-gram on fewer lags?

Usage: python experiments/plateau_saddles.py [--quick]. It leaves plateau_saddles.png in the current folder.
"""

import math
import sys

import jax.numpy as jnp
import numpy as np
from scipy.signal import find_peaks

import dynamics
import paper_figs

QUICK = "--quick" in sys.argv
DRAWS = [(2, 2)] if QUICK else [(states, draw) for states in (2, 3) for draw in range(8)]
KERNELS, SETTINGS = 64, {"points": 24, "target_kl": 0.05, "tolerance": 1e-3} if QUICK else {}
SHOWN = DRAWS if QUICK else [(2, 2), (2, 4), (3, 3)]


def matches(used, window, query):
    """The score of the k-gram on the lags 1..4 at which `used` is 1: a position counts if they all match."""
    return jnp.where(((window[1:] == query) | (used == 0)).all(), 0.0, -jnp.inf)


def plateaus(history):
    """The points after the start at which kl falls most slowly, if that is more slowly than time^-0.1."""
    slopes = np.gradient(np.log(history.kl[1:]), np.log(history.time[1:]))
    return 1 + find_peaks(slopes, height=-0.1, prominence=0.03)[0]


K_GRAM, cases = dynamics.WindowModel(matches, window=4, query_window=3), []
for states, draw in DRAWS:
    prior = dynamics.RegularPrior(states, gamma=0.05, order=3)
    kernels = dynamics.sample_kernels(prior, KERNELS, np.random.default_rng([0, states, 3, draw]))
    run = dynamics.solve(dynamics.Problem(dynamics.FinitePrior(kernels), math.inf), window=4, **SETTINGS)
    history, levels = run.history, []
    path = [{"a": a, "p": p} for a, p in zip(history.a, history.p, strict=True)]
    print(f"S = {states}, draw {draw}: {run.outcome}")
    for index in plateaus(history):
        lowest = dynamics.spectrum(run.objective, path[index]).values[0]
        print(f"  at time {history.time[index]:.1e}, kl = {history.kl[index]:.4f}, lowest eigenvalue {lowest:.1e}")
        try:
            point = dynamics.stationary_point(run.objective, path[index])
        except dynamics.NotStationary as refusal:
            print(f"    {refusal}")
            continue
        used = run.objective.predict.attention(point.params["p"])[1:] > 0.01
        lags, kl = (1 + np.flatnonzero(used)).tolist(), dynamics.Objective(run.problem, K_GRAM).estimate(used * 1.0).kl
        levels.append({"lags": lags, "kl": kl})
        print(f"    {point}, {run.objective.mechanism(point.params)[1]}")
        print(f"    the k-gram on lags {lags} has kl = {kl:.4f}, which differs by {point.estimate.kl - kl:.0e}")
    if (states, draw) in SHOWN:
        lowest = [dynamics.spectrum(run.objective, params).values[0] for params in path]
        cases.append({"title": f"S = {states}, draw {draw}", "history": history, "levels": levels, "lowest": lowest})
paper_figs.figure("plateau_saddles", {"cases": cases}).savefig("plateau_saddles.png", dpi=200)

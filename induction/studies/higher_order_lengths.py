"""The order-k model with fixed lag weights at finite T: its best a, and T·kl there, exactly by `transfer`."""

import math
from typing import Any

import numpy as np

import dynamics
import theory
from dynamics._support.progress import Progress
from dynamics.data.averaging import summarise
from induction import stock, store
from induction.store import Record

FIGURES = ("higher_order_lengths",)
SHIPPED = store.SHIPPED / "higher-order-lengths"
CASES = (
    (2, (0.634, 0.366)),
    (2, (0.75, 0.25)),
    (2, (0.57, 0.43)),
    (3, (0.634, 0.366)),
    (2, (0.448, 0.339, 0.214)),
    (2, (0.548, 0.289, 0.163)),
)
"""S, and the weights on lags 1..k."""
LENGTHS = tuple(2**power for power in range(8, 21, 3))
DRAWS, KERNELS = 6, 4


def best_a(problem: "dynamics.Problem", weights: tuple[float, ...]) -> tuple[float, float]:
    """The a at which ∂L/∂a = 0, and kl there."""
    from scipy import optimize

    margin, p, centre = theory.margin(weights, problem.states), np.log([1.0, *weights]), math.log(problem.length)

    def at(depth: float) -> "dynamics.Estimate":
        return dynamics.gradient(problem, p, depth / margin, True, "transfer")

    def slope(depth: float) -> float:
        """Nearly a straight line in `depth`, as the leak is exp(-depth)."""
        return math.asinh(at(depth).grad_a * problem.length * math.exp(depth) / margin)

    depth = optimize.brentq(slope, max(centre - 8, 0.1), centre + 2, xtol=2e-3)
    return depth / margin, at(depth).kl


def case(states: int, weights: tuple[float, ...], seed: int) -> dict[str, Any]:
    """Means and standard errors over independent draws of kernels, each of which serves every length."""
    order, margin, found = len(weights), theory.margin(weights, states), []
    for draw in range(DRAWS):
        rng = np.random.default_rng([seed, states, order, draw])
        prior = dynamics.FinitePrior(
            dynamics.sample_kernels(dynamics.RegularPrior(states, stock.GAMMA, order=order), KERNELS, rng)
        )
        found.append([best_a(dynamics.Problem(prior, length), weights) for length in LENGTHS])
    a, kl = np.moveaxis(np.array(found), -1, 0)
    growth = margin * (a[:, -1] - a[:, -2]) / math.log(LENGTHS[-1] / LENGTHS[-2])
    measured = {"a": a, "length_times_kl": kl * LENGTHS, "growth": growth}
    facts = {"states": states, "weights": weights, "margin": margin, "limit": states**order * (states - 1) / 2}
    return facts | {name: summarise(values)._asdict() for name, values in measured.items()}


def compute(seed: int, progress: Progress) -> Record:
    cases = []
    for index, (states, weights) in enumerate(CASES):
        progress("best a", index / len(CASES))
        cases.append(case(states, weights, seed))
    settings = {"gamma": stock.GAMMA, "lengths": LENGTHS, "draws": DRAWS, "kernels": KERNELS, "seed": seed}
    return Record("higher-order-lengths", settings, {"cases": cases}, {}, FIGURES)

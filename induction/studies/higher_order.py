"""Joint gradient flow of the order-k model at T = ∞, on several finite draws from a regular prior."""

import itertools
import math
from typing import Any

import numpy as np

import dynamics
import theory
from dynamics._support.progress import Progress
from induction import store
from induction.store import Record

FIGURES = ("higher_order_paths", "higher_order_weights")
SHIPPED = store.SHIPPED / "higher-order"
ORDERS, STATES, GAMMA, TARGET_KL = (2, 3, 4), (2, 3), 0.05, 1e-6
KERNELS = (512, 64, 64, 64, 64)
"""The size of each draw."""
TILTS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
"""Head starts in p for lag k, tried on the first draw at orders 2 and 3."""
_FLAT_SLOPE, _SHORTEST_PLATEAU, _IN_USE = 0.1, 3.0, 0.05


def plateaus(history: "dynamics.History") -> list[dict[str, Any]]:
    """Stretches of at least a factor 3 in time over which kl falls more slowly than time^-0.1."""
    time, kl, attention = history.time[1:], history.kl[1:], history.attention[1:]
    flat = -np.diff(np.log(kl)) < _FLAT_SLOPE * np.diff(np.log(time))
    edges = np.flatnonzero(np.diff(flat, prepend=False, append=False)).reshape(-1, 2)
    return [
        {
            "start": time[first] if first else 0.0,
            "end": time[last],
            "kl": kl[middle],
            "lags": np.flatnonzero(attention[middle] > _IN_USE),
        }
        for first, last in edges
        if time[last] > _SHORTEST_PLATEAU * time[first]
        for middle in [np.searchsorted(time, np.sqrt(time[first] * time[last])) if first else 0]
    ]


def _measure(problem: "dynamics.Problem") -> tuple[dict[str, Any], "dynamics.History"]:
    order = problem.order
    run = dynamics.solve(problem, window=order + 1, target_kl=TARGET_KL, points=256)
    history, pull = run.history, -dynamics.gradient(problem, run.history.p[0], run.history.a[0], norm=True).grad_p
    facts = {
        "outcome": run.outcome,
        "kl": run.kl,
        "a": run.a,
        "time_to_1e-3": np.exp(
            np.interp(-np.log(1e-3), -np.log(history.kl[1:]), np.log(history.time[1:]), right=np.nan)
        ),
        "weights": run.attention[1:],
        "margin": theory.margin(run.attention[1 : order + 1], problem.states),
        "heaviest_lag": run.attention.argmax(),
        "strongest_initial_pull": pull.argmax(),
        "plateaus": plateaus(history),
    }
    return facts, history


def _winners(problem: "dynamics.Problem") -> list[int]:
    """The heaviest lag at the end, for each head start of lag k."""
    starts = (tilt * np.eye(problem.order + 2)[problem.order] for tilt in TILTS)
    return [int(dynamics.solve(problem, p=p).attention.argmax()) for p in starts]


def compute(seed: int, progress: Progress) -> Record:
    cases, arrays = [], {}
    for index, (states, order) in enumerate(itertools.product(STATES, ORDERS)):
        weights, margin = theory.widest_margin(states, order, seed)
        case: dict[str, Any] = {
            "states": states,
            "order": order,
            "widest_weights": weights,
            "widest_margin": margin,
            "draws": [],
        }
        prior = dynamics.RegularPrior(states, GAMMA, order=order)
        start = dynamics.gradient(
            dynamics.Problem(prior, math.inf), np.zeros(order + 2), 0.1, True, samples=2**14, seed=seed
        )
        case["initial_pull"] = {"value": -start.grad_p[1:], "stderr": start.stderr.grad_p[1:]}
        for draw, count in enumerate(KERNELS):
            progress("higher orders", (index + draw / len(KERNELS)) / (len(STATES) * len(ORDERS)))
            rng = np.random.default_rng([seed, states, order, draw])
            kernels = dynamics.sample_kernels(prior, count, rng)
            problem = dynamics.Problem(dynamics.FinitePrior(kernels), math.inf)
            facts, history = _measure(problem)
            case["draws"].append(facts)
            path = np.column_stack([history.time, history.kl, history.attention[:, 1:]])
            arrays[f"path_{states}_{order}_{draw}"] = path[1:].astype(np.float32)
            if draw == 0 and order < 4:
                case["winners"] = _winners(problem)
        cases.append(case)
    settings = {"gamma": GAMMA, "kernels": KERNELS, "tilts": TILTS, "target_kl": TARGET_KL, "seed": seed}
    return Record("higher-order", settings, {"cases": cases}, arrays, FIGURES)

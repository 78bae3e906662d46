"""What each tuned NumPy or Numba path gains over the general one, in a new process and with its start-up."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import dynamics
from dynamics import Objective, Stage
from induction import stock

_SPIKE = {"p": math.log(1000) * np.eye(1, 1001, 1)[0], "a": 1.0}
_NARROW = {"p": np.array([-3.0, 0.0]), "a": 3.0}


def _model(general: bool, norm: bool, window: int | None = None) -> Any:
    """The paper's model, as a user's `predict` or window model if `general`."""
    if not general:
        return dynamics.models.Ekbote(stock.STATES, norm)
    from induction.benchmarks import own_models

    return own_models.window_model(stock.STATES, norm, window) if window else own_models.predict(stock.STATES, norm)


def _convolution(general: bool) -> None:
    spike = {"p": math.log(4000) * np.eye(1, 4001, 1)[0], "a": 1.0}
    Objective(stock.problem(4000), _model(general, False), "monte-carlo", 1024).estimate(spike)


def _score_table(general: bool) -> None:
    Objective(stock.problem(4095), _model(general, True, 1), "transfer", 64).estimate(_NARROW)


def _lag_product(general: bool) -> None:
    params = {"p": np.zeros(11), "a": 1.0}
    Objective(stock.problem(math.inf), _model(general, False, 10), "transfer", 1024).estimate(params)


def _tallies(general: bool) -> None:
    objective = Objective(stock.problem(1000), _model(general, True), "monte-carlo", 1024)
    dynamics.descend(objective, _NARROW, Stage(moves=["a"], tabulate=True))


def _expansion(general: bool) -> None:
    """The general path gets 4,096 sequences, with which its plateau is still the less accurate."""
    objective = Objective(stock.problem(256), _model(general, False))
    dynamics.descend(objective, {"p": np.zeros(257), "a": 0.05}, Stage(samples=4096 if general else None, moves=["p"]))


def _minibatch(general: bool) -> None:
    stage = Stage(step_size=1.0, steps=1000, batch=8, samples=64)
    dynamics.descend(Objective(stock.problem(1000), _model(general, False), samples=64), _SPIKE, stage, "gd", points=4)


WORK: dict[str, Callable[[bool], None]] = {
    "convolution: one estimate, T = 4000": _convolution,
    "score table: transfer, T = 4095": _score_table,
    "lag product: T = inf, J = 10": _lag_product,
    "tallies: stage 2, T = 1000": _tallies,
    "expansion: stage 1, T = 256": _expansion,
    "minibatch: 1000 steps of SGD, T = 1000": _minibatch,
}


def _seconds(name: str, general: bool) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {__name__} as m; m.WORK[{name!r}]({general})"], check=True)
    return time.perf_counter() - began


def measure(name: str) -> dict[str, Any]:
    """The seconds of the work `name` both ways, once the compiled loops are on disk."""
    _, tuned, general = (_seconds(name, each) for each in (False, False, True))
    return {"path": name, "tuned_seconds": tuned, "general_seconds": general, "gain": general / tuned}

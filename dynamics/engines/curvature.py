"""An engine's Hessian times directions."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.differences import slopes
from dynamics.engines.base import Detail, Engine
from dynamics.engines.weighing import Weighing


def products(engine: Engine, theta: Floats, seed: int, directions: Floats, detail: Detail) -> Floats:
    """The Hessian at `theta` times each of `directions`, (count, replicates, parameters).

    It is by autodiff where the gradient is, and otherwise by differences of the gradient.
    Below `Detail.ERRORS` the one replicate is the mean.
    """
    if isinstance(engine, Weighing) and not engine.task.reduced:
        rounds = (engine.autodiff.curvature(theta, directions, sample, detail) for sample in engine.samples_of(seed))
        return sum(rounds, np.zeros(1)) / engine.rounds

    def gradients(point: Floats) -> Floats:
        rows = engine.read(point, seed, detail).gradients
        return rows if detail == Detail.ERRORS else rows.mean(axis=0, keepdims=True)

    with engine.anchored(theta):
        return slopes(gradients, theta, directions)

"""Estimates with their errors."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dynamics._support.layout import Layout, Params
from dynamics.data.averaging import summarise
from dynamics.engines.base import Engine, Reading


@dataclass(frozen=True)
class Quantities:
    """What every engine gives. `grad_NAME` is short for `grad["NAME"]`.

    Attributes:
        loss: L = -E Σ_s' π(s'|context) log(f(s') + ε), or the user's own loss; with the penalty.
        excess: the log loss less L* = E H(π(·|context)). The paper's measure; it can be negative.
        kl: excess + log(1 + Sε), the mean divergence from the true row to the normalised prediction.
        grad: the gradient of `loss`, shaped like the parameters.
    """

    loss: float
    excess: float
    kl: float
    grad: Params = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("grad_") and isinstance(self.grad, dict) and name[5:] in self.grad:
            return self.grad[name[5:]]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")


@dataclass(frozen=True)
class Estimate(Quantities):
    """An engine's answer: `loss`, `excess`, `kl` and `grad`, in float64.

    Attributes:
        stderr: the standard error of each of the four, 0 where it is exact.
        engine: the engine that gave it, and `samples` the kernels or sequences that it averaged.
        approximate: whether it has a bias that `stderr` does not cover.
        norm: whether the model had the norm, if it is the paper's; otherwise None.
    """

    stderr: Quantities
    engine: str
    samples: int
    approximate: bool
    norm: bool | None


def require_finite(reading: Reading) -> Reading:
    """`reading`, unless it holds a NaN or an infinity."""
    if not np.isfinite(reading.losses).all():
        raise ValueError(
            "The loss is not finite here: the model gives a possible token no weight in float64, or a query "
            "matches nothing. Give eps above 0, smaller scores, or kernels with positive entries."
        )
    if not np.isfinite(reading.gradients).all():
        raise ValueError(
            "The gradient has a NaN or an infinity although the loss is finite. The usual cause is a root or a "
            "logarithm at 0, also in the unused branch of jnp.where; guard its argument."
        )
    return reading


def package(reading: Reading, engine: Engine, layout: Layout) -> Estimate:
    """The estimate from a reading with `Detail.ERRORS`."""
    (loss, excess), (d_loss, d_excess) = (part.tolist() for part in summarise(reading.losses))
    grad, d_grad = (layout.tree(part, fixed=False) for part in summarise(reading.gradients))
    kl = excess + math.log1p(engine.problem.states * engine.problem.eps)
    errors, norm = Quantities(d_loss, d_excess, d_excess, d_grad), getattr(engine.task.reduced, "norm", None)
    return Estimate(loss, excess, kl, grad, errors, engine.name, engine.samples, engine.approximate, norm)

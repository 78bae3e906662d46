"""The interface that solvers see, and its result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.averaging import summarise
from dynamics.data.finite import FinitePrior
from dynamics.data.problem import Problem

MAX_SAMPLES = 2**30
MAX_SECONDS = 3600.0
"""An evaluation that is expected to take longer than this on one core is refused."""


class OutOfReach(ValueError):
    """An engine was asked for more than it can do."""


@dataclass(frozen=True)
class Quantities:
    """The five quantities that every engine gives.

    Attributes:
        loss: L = -E Σ_s' π(s'|context) log(f(s') + ε).
        excess: L - L*, where L* = E H(π(·|context)). The paper's measure; it can be negative.
        kl: excess + log(1 + Sε), the mean divergence from the true row to the normalised prediction.
        grad_p: ∂L/∂p_j, by lag.
        grad_a: ∂L/∂a.
    """

    loss: float
    excess: float
    kl: float
    grad_p: Floats
    grad_a: float


@dataclass(frozen=True)
class Estimate(Quantities):
    """An engine's answer.

    Attributes:
        stderr: the standard error of each quantity, 0 where it is exact.
        engine: the engine that gave it.
        approximate: whether it has a bias that `stderr` does not cover.
    """

    stderr: Quantities
    engine: str
    approximate: bool


def rows(entropy: Floats, loss: Floats, grad_a: Floats, grad_p: Floats) -> Floats:
    """The columns that engines average: L, L - L*, ∂L/∂a and ∂L/∂p. A row has its own L*, which cancels noise."""
    return np.column_stack([loss, loss - entropy, grad_a, grad_p])


class Engine(ABC):
    """An estimator of the loss and its gradient for one problem, window and norm.

    Making one is cheap, and raises `OutOfReach` if the engine cannot serve.

    Attributes:
        samples: the kernels or sequences that it averages.
        seconds: a rough cost of one evaluation on one core, from sizes alone.
        exact: whether its standard errors are 0.
    """

    name: ClassVar[str]
    approximate: ClassVar[bool] = False
    stochastic: ClassVar[bool] = False
    """Whether it samples sequences, so that gradient descent should draw afresh at each step."""

    setup = 0.0
    """Seconds of an evaluation that do not depend on the number of samples."""
    fewest = 64
    """The fewest samples to take by default."""

    def __init__(self, problem: Problem, window: int, norm: bool, samples: int | None = None) -> None:
        self.problem, self.window, self.norm = problem, window, norm
        self.exact = isinstance(problem.prior, FinitePrior) and not self.stochastic
        each, most = self.plan()
        if samples is None:
            self.samples = min(most, 1 << int(math.log2(max(self.fewest, 2.0 / each))))
        else:
            self.samples = checks.integer("samples", samples, 1 if self.exact else 2, MAX_SAMPLES)
        if isinstance(problem.prior, FinitePrior) and self.exact:
            self.samples = len(problem.prior.kernels)
        self.seconds = self.setup + each * self.samples
        if self.seconds > MAX_SECONDS:
            raise self.refusal(f"would take about {self.seconds / 3600:.2g} hours", "fewer samples or smaller sizes")

    def refusal(self, cause: str, remedy: str) -> OutOfReach:
        """The error for input that this engine cannot serve."""
        return OutOfReach(f"The {self.name} engine {cause}; use {remedy}.")

    @abstractmethod
    def plan(self) -> tuple[float, int]:
        """Refuse what is out of reach. Returns the seconds for one sample, and the most samples to take by default."""

    @abstractmethod
    def estimate(self, p: Floats, a: float, seed: int) -> Estimate:
        """The five quantities and their standard errors."""

    def track(self, p: Floats, a: float, seed: int) -> Estimate:
        """What a solver needs: `estimate`, except that an engine may save time by leaving `stderr.grad_p` empty."""
        return self.estimate(p, a, seed)

    def package(self, mean: Floats, stderr: Floats) -> Estimate:
        """An estimate from the columns of `rows` and their errors."""
        if not (np.isfinite(mean).all() and np.isfinite(stderr).all()):
            raise ValueError(
                "The loss is not finite here: the model gives a possible token no weight in float64, or a query "
                "matches nothing. Give eps above 0, a smaller |a|, or kernels with positive entries."
            )
        (loss, excess, grad_a), (d_loss, d_excess, d_a) = mean[:3].tolist(), stderr[:3].tolist()
        kl = excess + math.log1p(self.problem.states * self.problem.eps)
        errors = Quantities(d_loss, d_excess, d_excess, stderr[3:], d_a)
        return Estimate(loss, excess, kl, mean[3:], grad_a, errors, self.name, self.approximate)


class UnbiasedEngine(Engine):
    """An engine whose error is the spread of independent replicates."""

    @abstractmethod
    def replicates(self, p: Floats, a: float, seed: int) -> Floats:
        """Independent estimates of the columns of `rows`, or a single exact one."""

    def estimate(self, p: Floats, a: float, seed: int) -> Estimate:
        return self.summarised(lambda: self.replicates(p, a, seed))

    def summarised(self, replicates: Callable[[], Floats]) -> Estimate:
        """The estimate from `replicates()`. An overflow there ends in `package`'s error, not in a warning."""
        with np.errstate(all="ignore"):
            return self.package(*summarise(replicates()))

"""The interface of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.data.finite import FinitePrior
from dynamics.engines import costs
from dynamics.engines.task import Task

MAX_SAMPLES = 2**30


class OutOfReach(ValueError):
    """An engine was asked for more than it can do. The message names one that can serve."""


class Detail(IntEnum):
    """How much of a `Reading` is wanted. An engine may give more."""

    GRADIENT = 0
    LOSSES = 1
    ERRORS = 2


class Reading(NamedTuple):
    """Independent estimates, one a row, or a single exact one.

    Attributes:
        losses: the loss and the excess, (replicates, 2). Below `Detail.LOSSES` there may be no rows.
        gradients: (replicates, parameters). Below `Detail.ERRORS` there may be only their mean.
    """

    losses: Floats
    gradients: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Reading":
        """From rows of the loss, the excess and the gradient."""
        return cls(rows[:, :2], rows[:, 2:])


class Engine(ABC):
    """An estimator of a task's loss and gradient. Making one is cheap, and raises `OutOfReach` if it cannot serve.

    Args:
        task: the problem, the model and the layout of its parameters.
        samples: the kernels or sequences to average. The default depends on their cost and on `calls`.
        calls: about how many evaluations are to come.

    Attributes:
        seconds: a rough cost of one evaluation on one core, from sizes alone.
        exact: whether its standard errors are 0.
    """

    name: ClassVar[str]
    approximate: ClassVar[bool] = False
    """Whether it has a bias that its errors do not cover. `auto` never takes such an engine."""
    stochastic: ClassVar[bool] = False
    """Whether it samples sequences, and not only kernels."""
    redraws: ClassVar[bool] = False
    """Whether a new seed costs no more than an evaluation, so that each step of a descent can have its own."""

    overhead = costs.CALL
    """Seconds of an evaluation that do not depend on the number of samples."""
    once = 0.0
    """Seconds that evaluations with one seed share."""
    anchor: Floats | None = None
    """The point for which control variates are chosen, if not the one that is read."""

    def __init__(self, task: Task, samples: int | None = None, calls: int = 1) -> None:
        self.task, self.problem, self.calls = task, task.problem, calls
        self.exact = isinstance(self.problem.prior, FinitePrior) and not self.stochastic
        each, default = self.plan()
        self.samples = default if samples is None else checks.integer("samples", samples, 2 - self.exact, MAX_SAMPLES)
        if isinstance(self.problem.prior, FinitePrior) and self.exact:
            self.samples = len(self.problem.prior.kernels)
        self.seconds = self.overhead + each * self.samples
        if (first := self.once + self.seconds) > costs.LONGEST:
            raise self.refusal(f"would take about {first / 3600:.2g} hours", "fewer samples or smaller sizes")

    def refusal(self, cause: str, remedy: str) -> OutOfReach:
        """The error for input that this engine cannot serve."""
        return OutOfReach(f"The {self.name} engine {cause}; use {remedy}.")

    @property
    def total(self) -> float:
        """Rough seconds for all its calls."""
        return self.once + self.calls * self.seconds

    @property
    def worth(self) -> float:
        """About how many plainly sampled sequences would be as accurate."""
        return self.samples * (1 if self.stochastic else costs.SEQUENCES_PER_KERNEL)

    @contextmanager
    def anchored(self, theta: Floats) -> Iterator[None]:
        """Keep the control variates of `theta`. They can jump, as at a tie between lags, which spoils a difference."""
        self.anchor = theta
        try:
            yield
        finally:
            self.anchor = None

    def suits(self, theta: Floats, moving: Any) -> bool:
        """Whether `auto` may take it at `theta`, if the entries at the index `moving` are to be trained."""
        return not self.approximate

    def coarsened(self, theta: Floats) -> "tuple[Engine, Integers] | None":
        """If runs of neighbouring parameters would move alike from `theta`, an engine on one of each, and their sizes.

        Its gradient is the mean over each run.
        """
        return None

    @abstractmethod
    def plan(self) -> tuple[float, int]:
        """Refuse what is out of reach. Returns the seconds for one sample, and the default number of samples."""

    @abstractmethod
    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        """The loss and gradient at the parameters `theta`, (parameters,). A seed fixes the samples."""

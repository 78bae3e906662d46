"""What training returns."""

from dataclasses import KW_ONLY, asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.layout import Params
from dynamics._support.packing import Arrays
from dynamics.data.problem import Problem
from dynamics.engines.results import Estimate
from dynamics.objective import Objective
from dynamics.solvers import describing
from dynamics.solvers.history import History
from dynamics.solvers.result import Result

if TYPE_CHECKING:
    import pandas

Outcome = Literal["converged", "stuck", "unfinished"]


@dataclass(frozen=True)
class Plan:
    """A stage as it ran.

    Attributes:
        moves: the keys that moved, with commas between them, or "all".
        engine: its engine, and `samples` the kernels or sequences in each evaluation.
        approximate: whether the engine has a bias, as `linear` does.
        fresh: whether each step drew new samples.
        time: its flow time, or its steps if it has none.
        step_size: η or a named optimiser's rate, and `steps` their number; both None for the flow.
        finished: whether more of it would have changed little.
        optimizer: "flow", "gd", the name of an optimiser, or "optax" for the user's own.
        batch: the independent sequences in each step, if any, and `target` what they were scored against.
    """

    moves: str
    engine: str
    approximate: bool
    samples: int
    fresh: bool
    time: float
    step_size: float | None
    steps: int | None
    finished: bool
    _: KW_ONLY
    optimizer: str
    batch: int | None = None
    target: str = "row"


@dataclass(frozen=True)
class Errors:
    """The standard errors of a run's results, from the sampling of kernels and sequences.

    Attributes:
        others: those of each trained parameter that is a single number, and of any further result. Each is also an
            attribute.
    """

    loss: float
    excess: float
    kl: float
    others: dict[str, float]

    def __getattr__(self, name: str) -> float:
        if name != "others" and name in self.others:
            return self.others[name]
        raise AttributeError(f"A run has no error for {name!r}")


@dataclass(frozen=True, repr=False)
class Run(Result):
    """The result of `descend` or `solve`, and what `induction.load` gives back for it. It is also a `Result`.

    Attributes:
        params: the trained parameters, as NumPy arrays in the pytree that was given.
        loss: the loss there, on samples that training never saw; likewise `excess` and `kl`. `stderr` has their errors.
        outcome: "converged" if more training would lower kl by under 1% and the model learnt its mechanism; "stuck" if
            it came to rest without that; "unfinished" if the time or steps ran out while kl was still falling.
        learnt: what the model learnt, in words, if its objective can tell.
        engine: the engine of the final evaluation.
        method: the `optimizer` of the first stage that took any time.
        stages: each stage as it ran.
        history: points along the way.
        objective: the objective of the final evaluation.
        seed: the seed of the run.
    """

    params: Params
    loss: float
    excess: float
    kl: float
    stderr: Errors
    outcome: Outcome
    learnt: str
    engine: str
    method: str
    stages: tuple[Plan, ...]
    history: History
    objective: Objective
    seed: int
    _KIND = "descend"

    def _summary(self) -> dict[str, Any]:
        errors = {name: getattr(self.stderr, name) for name in ("loss", "excess", "kl")}
        values = {name: getattr(self, name) for name in (*errors, "outcome", "learnt", "engine")}
        return values | {"stderr": self.stderr.others | errors, "stages": [asdict(plan) for plan in self.stages]}

    def _params_arrays(self) -> Arrays:
        return describing.params_arrays(self.params)

    def _arrays(self) -> Arrays:
        return self._params_arrays() | self.history.named("history_") | describing.kernel_arrays(self.problem.prior)

    def __repr__(self) -> str:
        learnt = f", {self.learnt}" if self.learnt else ""
        return f"Run({self.outcome}, kl = {self.kl:.4g} ± {self.stderr.kl:.1g}{learnt})"

    @property
    def problem(self) -> Problem:
        """The problem that it was trained on."""
        return self.objective.problem

    def to_frame(self) -> "pandas.DataFrame":
        """The history as a table, as `History.to_frame` gives it."""
        return self.history.to_frame()

    def evaluate(self, samples: int | None = None, seed: int | None = None) -> Estimate:
        """The trained model's `Estimate`, as the run made it, or with other `samples` or another `seed`."""
        return self.objective.using(samples=samples, seed=seed).estimate(self.params)

    def predict(self, tokens: ArrayLike) -> Floats:
        """The trained model's output on `tokens`, (..., T+1), with shape (..., S) or (..., T+1, S)."""
        import jax

        checked = checks.tokens(tokens, self.problem.states)
        layout, theta = self.objective.vector(self.params)
        with jax.enable_x64(True):
            params: Any = layout.tree(jax.numpy.asarray(theta))
            outputs = jax.vmap(lambda row: self.objective.predict(params, row))(checked.reshape(-1, checked.shape[-1]))
        return np.asarray(outputs).reshape(*checked.shape[:-1], *outputs.shape[1:])

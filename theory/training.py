"""One length of the bound's check: train a model there, and evaluate it and its controls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import dynamics
from dynamics._support.arrays import Floats
from dynamics._support.layout import Layout, Params
from dynamics.engines.control import fewest_kernels
from dynamics.models.ekbote import KEPT_LAGS, checked_window

_OFF = -50.0
_MILD_GAMMA, _FEW_SAMPLES, _FEW_TOKENS = 0.2, 16, 2**13
_FLAT_IN_A = 4096
"""From this length on, kl hardly depends on where near its best value a ends."""
_ONLY_THE_END: dict[str, Any] = {"points": 4, "tolerance": 1e-3}
_OF_DESCEND = {*_ONLY_THE_END, "target_kl", "watch"}


class Trained(NamedTuple):
    """All that is kept of one length. Each field converts to an array, so that a checkpoint can hold it.

    Attributes:
        theta: the trained parameters as one vector.
        controls: the controls' names, and `control_kl` the kl and standard error of each, (controls, 2).
    """

    kl: float
    stderr: float
    excess: float
    outcome: str
    learnt: str
    theta: Floats
    controls: list[str]
    control_kl: Floats

    @classmethod
    def of(cls, run: "dynamics.Run", params: Params, controls: Mapping[str, "dynamics.Estimate"]) -> "Trained":
        """From a run, the parameters to keep of it, and its controls."""
        losses = np.array([(control.kl, control.stderr.kl) for control in controls.values()])
        theta = Layout.of(params).vector(params)
        return cls(run.kl, run.stderr.kl, run.excess, run.outcome, run.learnt, theta, list(controls), losses)

    def arrays(self) -> dict[str, np.ndarray]:
        """The form that a checkpoint holds."""
        return {name: np.asarray(value) for name, value in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Trained":
        """The inverse of `arrays`."""
        values: dict[str, Any] = {
            name: array if array.ndim and array.dtype.kind == "f" else array.tolist() for name, array in arrays.items()
        }
        return cls(**values)


@dataclass(frozen=True)
class PaperModel:
    """The paper's model, trained by `dynamics.solve` with the keywords `options`."""

    window: int | None
    options: dict[str, Any]

    def _window(self, problem: "dynamics.Problem") -> int | None:
        if self.window is None:
            return problem.order if problem.order > 1 and self.options.get("p") is None else None
        return min(self.window, int(problem.length))

    def _keywords(self, problem: "dynamics.Problem") -> dict[str, Any]:
        """Those of `solve`. A regular prior with a large γ has no rare kernels and no near ties between lags.

        So a coarser path, on a quarter of the samples, ends at the same kl. That is evaluated on as many as ever.
        """
        given, prior = {name: value for name, value in self.options.items() if value is not None}, problem.prior
        mild = isinstance(prior, dynamics.RegularPrior) and prior.order == 1 and prior.gamma >= _MILD_GAMMA
        if not mild or set(given) - {"samples"}:
            return _ONLY_THE_END | given
        first = dynamics.Stage(samples=max(_FEW_SAMPLES, _FEW_TOKENS // int(problem.length)))
        second = dynamics.Stage(samples=_FEW_SAMPLES if problem.length >= _FLAT_IN_A else None)
        return _ONLY_THE_END | {"stage1": first, "stage2": second, "tolerance": 1e-2} | given

    def solved(self, problem: "dynamics.Problem") -> "dynamics.Problem":
        """The problem that the model is trained on, after refusing what it cannot be trained on."""
        checked_window(problem, self.window)
        return problem

    def params(self, problem: "dynamics.Problem", theta: Floats) -> Params:
        """The parameters that `train` kept as `theta`."""
        return {"a": float(theta[0]), "p": theta[1:]}

    def train(self, problem: "dynamics.Problem", method: str, seed: int) -> Trained:
        """Train from the start, and evaluate the controls."""
        run = dynamics.solve(problem, method, window=self._window(problem), seed=seed, **self._keywords(problem))
        points = {"untrained": (np.zeros(2), 0.0), **(_first_order if problem.order == 1 else _higher_order)(run)}
        controls = {
            name: dynamics.evaluate(problem, p, a, fewest_kernels(problem), seed + 1)[0]
            for name, (p, a) in points.items()
        }
        return Trained.of(run, {"a": run.a, "p": run.p[:KEPT_LAGS]}, controls)


def _first_order(run: Any) -> dict[str, tuple[Floats, float]]:
    return {"stage-1-only": (run.p, run.history.a[0]), "wrong-lag": (np.array([_OFF, _OFF, 0.0]), run.a)}


def _higher_order(run: Any) -> dict[str, tuple[Floats, float]]:
    order = run.problem.order
    return {"too-few-lags": (run.p[:order], run.a), "equal-weights": (np.zeros(order + 1), run.a)}


@dataclass(frozen=True)
class OwnModel:
    """A user's model, made for each problem by `make` and trained by `dynamics.descend` with the keywords `options`."""

    make: Callable[["dynamics.Problem"], "dynamics.Setup"]
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if not callable(self.make):
            raise ValueError(f"model is {self.make!r}; give a function from a Problem to a dynamics.Setup.")
        if unused := sorted(set(self.options) - _OF_DESCEND):
            raise ValueError(f"{unused[0]} applies only to the paper's model; set it in the Setup that `model` makes.")

    def _setup(self, problem: "dynamics.Problem") -> "dynamics.Setup":
        setup = self.make(problem)
        if not isinstance(setup, dynamics.Setup) or not isinstance(setup.objective, dynamics.Objective):
            raise ValueError(f"model returned {setup!r}; return dynamics.Setup(objective, params, stages).")
        own = setup.objective.problem
        if own.length != problem.length or not (own.prior is problem.prior or own.prior == problem.prior):
            raise ValueError(f"model was given {problem!r} and used {own!r}; build its Objective on the given problem.")
        return setup

    def solved(self, problem: "dynamics.Problem") -> "dynamics.Problem":
        """The problem that the model is trained on, which may have conventions of its own."""
        return self._setup(problem).objective.problem

    def params(self, problem: "dynamics.Problem", theta: Floats) -> Params:
        """The parameters that `train` kept as `theta`."""
        return Layout.of(self._setup(problem).params).tree(theta)

    def train(self, problem: "dynamics.Problem", method: str, seed: int) -> Trained:
        """Train from the start, which is also the control. Each length has draws of its own, as `judge` assumes."""
        objective, params, stages = self._setup(problem)
        objective = objective.using(seed=objective.seed + seed)
        untrained = objective.estimate(params)
        run = dynamics.descend(objective, params, stages, method, seed, **_ONLY_THE_END | self.options)
        return Trained.of(run, run.params, {"untrained": untrained})

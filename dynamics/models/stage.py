"""A schedule is a list of stages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from dynamics._support import checks

Optimizer = Literal["sgd", "momentum", "adam", "adamw"]
Target = Literal["row", "token"]


@dataclass(frozen=True)
class Stage:
    """The settings of one stage of training. Whatever is None comes from the problem.

    Args:
        engine: an engine's name, or "auto". The default is the objective's.
        step_size: η of gradient descent.
        steps: the number of steps. 0 skips the stage.
        time: flow time, η × steps. Give at most two of the three. With no length, the stage runs until it converges.
        samples: kernels or sequences in each evaluation.
        moves: the top-level keys of the parameters that move. The default is all.
        optimizer: an Optax optimiser, which needs `steps`; or "sgd", "momentum", "adam" or "adamw", whose rate is
            `step_size`. It overrides the method. Time is counted in steps, but for "sgd" with a step size or a time.
        batch: draw this many independent sequences for each step, in place of the population gradient. With no
            optimizer, the steps are those of SGD.
        target: what a batch's sequence is scored against: the true "row", or a "token" drawn from it.
        objective: what it descends, if not the run's objective; or a function from its first parameters to that.
        tabulate: interpolate the loss of a single moving number, which must be smooth on the whole real line.
        until: a function of the parameters. The stage ends early, once that is true.

    Example:
        >>> import dynamics
        >>> stages = [dynamics.Stage(moves=["p"], time=1e4), dynamics.Stage(moves=["a"])]
        >>> [stage.duration for stage in stages]
        [10000.0, None]
    """

    engine: str | None = None
    step_size: float | None = None
    steps: int | None = None
    time: float | None = None
    samples: int | None = None
    _: KW_ONLY
    moves: Sequence[str] | None = None
    optimizer: Any = None
    batch: int | None = None
    target: Target = "row"
    objective: Any = None
    tabulate: bool = False
    until: Callable[[Any], bool] | None = None

    def __post_init__(self) -> None:
        if self.step_size is not None:
            object.__setattr__(self, "step_size", checks.real("step_size", self.step_size, above=0))
        if self.time is not None and self.time != 0:
            object.__setattr__(self, "time", checks.real("time", self.time, above=0))
        limits = {"steps": (0, math.inf), "batch": (1, 2**20)}
        checks.whole_fields(self, **{name: span for name, span in limits.items() if getattr(self, name) is not None})
        if self.moves is not None:
            object.__setattr__(
                self, "moves", (self.moves,) if isinstance(self.moves, str) else tuple(map(str, self.moves))
            )
        if self.until is not None and not callable(self.until):
            raise ValueError(f"until is {self.until!r}; give a function from the parameters to True or False.")
        if None not in (self.step_size, self.steps, self.time):
            raise ValueError("time is step_size × steps; give at most two of the three.")
        if checks.choice("target", self.target, Target) == "token" and self.batch is None:
            raise ValueError("A sampled target needs sampled sequences; give a batch, or leave the target out.")
        if isinstance(self.optimizer, str):
            checks.choice("optimizer", self.optimizer, Optimizer)
            if self.time is not None and self.optimizer != "sgd":
                raise ValueError(f"{self.optimizer} has no flow time; give steps in place of time.")
        elif self.optimizer is not None:
            if not (hasattr(self.optimizer, "init") and hasattr(self.optimizer, "update")):
                raise ValueError(f"optimizer is {self.optimizer!r}; give an Optax optimiser, such as optax.adam(0.01).")
            if self.step_size is not None or self.time is not None:
                raise ValueError("An Optax optimiser holds its own rate; give steps, and neither step_size nor time.")

    @property
    def stepped(self) -> bool:
        """Whether it has a batch or an optimiser, but for "sgd" with no batch, which is gradient descent."""
        return self.batch is not None or self.optimizer not in (None, "sgd")

    @property
    def duration(self) -> float | None:
        """The flow time, if these settings fix it."""
        if self.steps == 0 or self.time is not None:
            return 0.0 if self.steps == 0 else self.time
        return None if self.steps is None or self.step_size is None else self.steps * self.step_size

"""What an engine evaluates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dynamics._support.layout import Layout
from dynamics.data.problem import Problem
from dynamics.models.ekbote import Ekbote
from dynamics.models.window import WindowModel


@dataclass(frozen=True)
class Scoring:
    """A model with its loss, on parameters of one layout. Compiled code is kept for each distinct one.

    Attributes:
        loss: the cost `(output, token)` of a next token, or None for -log(f + ε).
        logits: whether the model's output is logits, and f their softmax.
    """

    model: Any
    layout: Layout
    loss: Callable[[Any, Any], Any] | None = None
    logits: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """A problem and what is scored on it."""

    problem: Problem
    scoring: Scoring

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.scoring.layout.size

    @cached_property
    def _plain(self) -> bool:
        return self.scoring.loss is None and not self.scoring.logits

    @cached_property
    def reduced(self) -> Ekbote | None:
        """The model, if it is exactly the one that the tuned paths in `reduced` are written for."""
        model, layout = self.scoring.model, self.scoring.layout
        flat = layout.structure is None and layout.keys == ("a", "p")
        return model if self._plain and flat and type(model) is Ekbote and model.states == self.problem.states else None

    @cached_property
    def spans(self) -> tuple[int, int] | None:
        """J and K, as far as the sequence reaches, if this is a window model under the log loss on a chain."""
        model, length = self.scoring.model, self.problem.length
        if self.problem.parents is None and self.reduced:
            return self.size - 2, (self.size - 3) * self.reduced.first_lag
        if self.problem.parents is None and self._plain and type(model) is WindowModel:
            return int(min(model.window, length)), int(min(model.query_window, length))
        return None

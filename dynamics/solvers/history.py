"""Trajectories, kept at a bounded number of points."""

from dataclasses import dataclass, fields

import numpy as np

from dynamics._support.arrays import Floats, Integers

KEPT_LAGS = 4097
"""A history holds p and the attention for at most this many lags."""


@dataclass(frozen=True)
class History:
    """Points along a run, one a row. A stage's first point is at its own time 0.

    Attributes:
        stage: 1 or 2. Joint training is one stage.
        time: flow time within the stage, which is η × steps for gradient descent.
        loss: L from the stage's own engine, and so approximate on `linear`. Likewise `excess` and `kl`.
        kl_stderr: the standard error of `kl` and `excess`.
        loss_stderr: that of `loss`.
        a: the attention scalar.
        p: the first `KEPT_LAGS` positional scalars, (points, lags).
        attention: softmax(p) over all lags, at those lags.
    """

    stage: Integers
    time: Floats
    loss: Floats
    excess: Floats
    kl: Floats
    kl_stderr: Floats
    loss_stderr: Floats
    a: Floats
    p: Floats
    attention: Floats

    def of_stage(self, stage: int) -> "History":
        """The points of one stage."""
        return History(*(getattr(self, field.name)[self.stage == stage] for field in fields(self)))


class Thinning:
    """Decides which points of a path to keep: one whenever time has grown by a factor, or θ has moved by a step.

    Whenever more than `points` are kept, every other one is dropped and both spacings double.
    """

    def __init__(self, points: int) -> None:
        self.points, self.spacing = points, 16 / points
        self.kept: list[tuple] = []
        self._last: tuple[float, Floats] | None = None

    def due(self, time: float, theta: Floats) -> bool:
        """Whether this point is far enough from the last kept one. Beyond 10, a coordinate's steps are relative."""
        if self._last is None:
            return True
        then, before = self._last
        return time > then * np.exp(self.spacing) or bool(
            (abs(theta - before) > self.spacing * np.maximum(1, abs(before) / 10)).any()
        )

    def keep(self, time: float, theta: Floats, row: tuple) -> None:
        """Keep `row`, the fields of `History` at this point."""
        if len(self.kept) >= self.points:
            self.kept, self.spacing = self.kept[::2], 2 * self.spacing
        self.kept.append(row)
        self._last = time, theta

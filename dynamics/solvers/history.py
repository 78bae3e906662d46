"""Trajectories, kept at a bounded number of points."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.layout import Layout
from dynamics.data.averaging import summarise

if TYPE_CHECKING:
    import pandas

_KEPT_ENTRIES = 4097


@dataclass(frozen=True, repr=False)
class History:
    """Points along a run, one a row. A stage's first point is at its own time 0.

    Attributes:
        columns: arrays by name, each of which is also an attribute. `stage` counts from 1. `time` is the flow time in
            the stage, which is η × steps for gradient descent. `loss`, `excess` and `kl` are from the stage's own
            engine, with `loss_stderr` and `kl_stderr`. `time_stderr` is the error of the time at which the path
            comes to this point. The rest are what the objective observes: by default each top-level parameter, and
            for the paper's model `a`, `p` and `attention`, (points, lags).
    """

    columns: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]]) -> "History":
        """The history with these points."""
        return cls({name: np.array([row[name] for row in rows]) for name in rows[0]})

    def __getattr__(self, name: str) -> np.ndarray:
        if name != "columns" and name in self.columns:
            return self.columns[name]
        raise AttributeError(f"A history has no column {name!r}")

    def __repr__(self) -> str:
        return f"History({len(self.time)} points of {', '.join(self.columns)})"

    def named(self, prefix: str) -> dict[str, np.ndarray]:
        """The columns, with `prefix` before each name."""
        return {prefix + name: column for name, column in self.columns.items()}

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each point. An array has a column for each entry: `attention_1`, or `weights_0_2`."""
        import pandas

        return pandas.DataFrame(
            {
                "_".join(map(str, (name, *index))): column[:, *index]
                for name, column in self.columns.items()
                for index in np.ndindex(column.shape[1:])
            }
        )

    def of_stage(self, stage: int) -> "History":
        """The points of the stage with this number."""
        return History({name: column[self.stage == stage] for name, column in self.columns.items()})


def top_level(layout: Layout, theta: Floats) -> dict[str, Any]:
    """The first entries of each top-level parameter."""
    keys = dict.fromkeys(
        key for key, shape in zip(layout.keys, layout.shapes, strict=True) if shape is not None and 0 not in shape
    )
    parts = {key: theta[layout.indices([key])][:_KEPT_ENTRIES] for key in keys}
    return {key or "params": part[0] if key in layout.scalars else part for key, part in parts.items()}


class Recorder:
    """Keeps a point of one stage whenever time has grown by a factor, or x has moved by a step.

    Whenever more than `points` are kept, every other one is dropped and both spacings double.

    Args:
        losses: from x to replicates of the loss and the excess.
        observe: from x to the further columns.
        smoothing: kl less the excess.
    """

    def __init__(
        self,
        stage: int,
        points: int,
        losses: Callable[[Floats], Floats],
        observe: Callable[[Floats], dict[str, Any]],
        smoothing: float,
    ) -> None:
        self.stage, self.points, self.losses, self.observe, self.smoothing = stage, points, losses, observe, smoothing
        self.rows: list[dict[str, Any]] = []
        self._spacing, self._delays = 16 / points, np.zeros(1)
        self._last: tuple[float, Floats, Floats] | None = None

    def due(self, time: float, x: Floats) -> bool:
        """Whether this point is far enough from the last kept one. Beyond 10, a coordinate's steps are relative."""
        if self._last is None:
            return True
        then, before, _ = self._last
        if time > then * math.exp(min(self._spacing, 50)):
            return True
        return bool((abs(x - before) > self._spacing * np.maximum(1, abs(before) / 10)).any())

    def kl(self, time: float, x: Floats) -> float:
        """kl at this point, which is kept."""
        return self.keep(time, x)["kl"]

    def keep(self, time: float, x: Floats) -> dict[str, Any]:
        """Evaluate and keep this point, unless it is the last one kept. Returns its row.

        A replicate's own fall in loss, against the mean's, tells how much faster it would have gone the same way.
        """
        if self._last and self._last[0] == time:
            return self.rows[-1]
        losses = self.losses(x)
        (loss, excess), (loss_error, error) = summarise(losses)
        if self._last and len(self._last[2]) == len(losses):
            falls = self._last[2] - losses[:, 0]
            if falls.mean() > 1e-14 * abs(loss):
                self._delays = self._delays + (time - self._last[0]) * (1 - falls / falls.mean())
        if len(self.rows) >= self.points:
            self.rows, self._spacing = self.rows[::2], 2 * self._spacing
        observed = {name: np.array(value) for name, value in self.observe(x).items()}
        own = {"stage": self.stage, "time": time, "loss": loss, "excess": excess, "kl": excess + self.smoothing}
        own |= {"kl_stderr": error, "loss_stderr": loss_error, "time_stderr": summarise(self._delays).stderr}
        self.rows.append(own | {f"params_{name}" if name in own else name: value for name, value in observed.items()})
        self._last = time, x, losses[:, 0]
        return self.rows[-1]

"""When a path has converged."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats

_SPACING, _WINDOW = 1.4, 3.0
_QUIET, _SMALLEST_KL = 5e-4, 1e-4
_GATHERING = 1e-2


class _Mark(NamedTuple):
    time: float
    x: Floats
    fallen: float


class Settling:
    """Watches a gradient path, and needs no evaluations to do so: the loss falls by |Δx|²/Δt.

    The path has settled once, while time tripled, the loss fell by under 5e-4 of its whole fall and of kl, and no
    coordinate gathered pace in log time. The last catches a near tie that is still being decided.

    Args:
        x: the start.
        length: T. A kl below 0.1/T counts as that; at T = ∞, where kl can fall for ever, one below 1e-4 does.

    Attributes:
        fallen: how far the loss has fallen.
    """

    def __init__(self, x: Floats, length: float = math.inf) -> None:
        self._marks, self.fallen = [_Mark(0.0, x, 0.0)], 0.0
        self._smallest_kl = min(_SMALLEST_KL, 0.1 / length) or _SMALLEST_KL

    def _before(self, time: float) -> _Mark | None:
        return next((mark for mark in reversed(self._marks) if 0 < mark.time <= time / _WINDOW), None)

    def settled(self, time: float, x: Floats, kl: Callable[[], float]) -> bool:
        """Take the next point. `kl` gives kl there, and is called only if all else is quiet."""
        last = self._marks[-1]
        if time <= _SPACING * last.time:
            return False
        change = x - last.x
        self.fallen += float(change @ change) / (time - last.time)
        recent = self._before(time)
        earlier = recent and self._before(recent.time)
        self._marks = [
            *(mark for mark in self._marks if not earlier or mark.time >= earlier.time),
            _Mark(time, x, self.fallen),
        ]
        if not recent or not earlier or (fall := self.fallen - recent.fallen) > _QUIET * self.fallen:
            return False
        pace = 1.5 * math.log(time / recent.time) / math.log(recent.time / earlier.time)
        if np.max(abs(x - recent.x) - pace * abs(recent.x - earlier.x)) > _GATHERING:
            return False
        return fall <= _QUIET * self._smallest_kl or fall <= _QUIET * kl()

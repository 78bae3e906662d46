"""Whether a path on fixed sequences still follows the population, or has begun to fit their noise."""

from collections.abc import Callable
from functools import cached_property

from dynamics._support.arrays import Floats
from dynamics.data.averaging import Value, summarise
from dynamics.engines.base import Detail
from dynamics.solvers.field import Field

_SPACING = 2.0
_BEYOND_DOUBT = 50.0
"""Where new samples are costly, a fall of so many standard errors is taken on trust."""


def _losses(field: Field, x: Floats) -> Floats:
    """Replicates of the loss; or of the excess, which is free of L*'s noise, if the two differ by L* alone."""
    plain = field.surface.penalty is None and field.surface.engine.task.scoring.loss is None
    return field.read(x, Detail.LOSSES).losses[:, int(plain)]


def _fall(before: Floats, after: Floats) -> Value:
    """From replicates, which pair up unless the engine has changed its method."""
    return summarise(before - after) if len(before) == len(after) else Value(before.mean() - after.mean(), 0.0)


class Validation:
    """Each time that time has doubled, compares the fall of the loss with its fall on other sequences.

    Args:
        held_out: makes the same field on those.

    Attributes:
        real: the fall so far on the other sequences.
        exhausted: the latest stretch gained next to nothing on the other sequences.
        noisy: under half of the whole fall so far is real.
    """

    def __init__(self, field: Field, held_out: Callable[[], Field], x: Floats) -> None:
        self._field, self._held_out = field, held_out
        self._time, self._x, self._own = 0.0, x, _losses(field, x)
        self._other: Floats | None = None
        self._apparent = self.real = self._error = 0.0
        self.exhausted = self.noisy = False

    @cached_property
    def _other_field(self) -> Field:
        return self._held_out()

    def take(self, time: float, x: Floats) -> None:
        """Take the next point of the path."""
        if time <= _SPACING * self._time:
            return
        own, other = _losses(self._field, x), None
        apparent = _fall(self._own, own)
        real = Value(apparent.value, 0.0)
        if self._field.surface.engine.redraws or apparent.value < _BEYOND_DOUBT * apparent.stderr:
            other = _losses(self._other_field, x)
            real = _fall(_losses(self._other_field, self._x) if self._other is None else self._other, other)
        self._time, self._x, self._own, self._other = time, x, own, other
        self._apparent, self.real = self._apparent + apparent.value, self.real + real.value
        self._error += real.stderr
        if apparent.value > 1e-13 * abs(own.mean()):
            self.exhausted = real.value < min(0.1 * apparent.value, apparent.value - 2 * real.stderr)
            self.noisy = self.real < min(0.5 * self._apparent, self._apparent - 2 * self._error)

"""What `enumerate` and `monte-carlo` share: each makes weighted sequences, on which the model is then evaluated."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from dynamics._support.arrays import Floats
from dynamics.engines.base import Detail, Engine, Reading
from dynamics.engines.reduced.network import Convolution
from dynamics.engines.sample import Sample

if TYPE_CHECKING:
    from dynamics.engines.autodiff import Autodiff


class Weighing(Engine):
    """An engine whose estimate is a weighted sum over sequences, with weights that do not depend on the model."""

    rounds = 1
    """Samples that would not fit in memory come in several rounds, whose results are averaged."""
    _kept: tuple[int, Sample] | None = None

    @cached_property
    def autodiff(self) -> "Autodiff":
        """The evaluator of the model's JAX definition."""
        from dynamics.engines.autodiff import Autodiff

        return Autodiff(self.task)

    @cached_property
    def evaluator(self) -> "Autodiff | Convolution":
        """That, or the tuned one if it serves this model."""
        return Convolution(self.task) if self.task.reduced else self.autodiff

    @abstractmethod
    def draw(self, seed: int, number: int) -> Sample:
        """The sequences and weights of one round."""

    def samples_of(self, seed: int) -> Iterator[Sample]:
        """Every round. A single one is kept, for a solver calls an engine on the same seed many times."""
        if self.rounds > 1:
            return (self.draw(seed, number) for number in range(self.rounds))
        if self._kept is None or (self._kept[0] != seed and not self.exact):
            self._kept = seed, self.draw(seed, 0)
        return iter(self._kept[1:])

    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        readings = (self.evaluator(theta, sample, detail) for sample in self.samples_of(seed))
        losses, gradients = next(readings)
        for more in readings:
            losses, gradients = losses + more.losses, gradients + more.gradients
        return Reading(losses / self.rounds, gradients / self.rounds)

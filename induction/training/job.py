"""One training: the model, the data and the budget. A job's fields decide its result."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dynamics._support import checks
from dynamics.models.transformer import Architecture, Transformer, tasks

MAX_ACTIVATIONS = 2**28
"""The most entries of attention maps, streams and logits in one step: several gigabytes with their gradients."""

_STREAMS = ("weights", "training", "monitor", "test", "noise")
_INITIAL_SCALE = 0.3


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """What every training has.

    Attributes:
        states: the number of symbols.
        batch: sequences in each step, all freshly drawn.
        rate: AdamW's peak learning rate.
        decay: its weight decay.
    """

    states: int
    width: int = 32
    layers: int
    heads: int = 1
    steps: int
    batch: int = 32
    rate: float
    decay: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole_fields(self, states=(2, 2**14), width=(2, 4096), layers=(1, 48), heads=(1, 64))
        checks.whole_fields(self, steps=(1, 10**9), batch=(1, 2**16), seed=(0, 2**63))
        object.__setattr__(self, "rate", checks.real("rate", self.rate, above=0))
        object.__setattr__(self, "decay", checks.real("decay", self.decay))
        if not 0 <= self.decay <= 1:
            raise ValueError(f"decay is {self.decay:g}; give a number from 0 to 1.")
        arch = self.architecture
        rows = arch.length + 1
        size = self.batch * rows * (self.layers * (self.heads * rows + 8 * self.width) + arch.outputs)
        if size > MAX_ACTIVATIONS:
            raise ValueError(
                f"One step would hold {size:,} activations, above the limit of {MAX_ACTIVATIONS:,}; "
                "lower the batch, the length or the width."
            )

    def rng(self, stream: str, step: int = 0) -> np.random.Generator:
        """Independent random numbers for each purpose and step, so that a resumed run needs no generator's state."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(_STREAMS.index(stream), step)))

    def initial(self) -> Transformer:
        """The model before training."""
        return Transformer.random(self.architecture, self.rng("weights"), _INITIAL_SCALE)

    def batches(self, begin: int = 0) -> Iterator[tasks.Batch]:
        """The training data from step `begin` to the end. Small batches are drawn many at a time, which is quicker."""
        group = min(max(2**16 // (self.batch * self.entries), 1), 32)
        for draw in range(begin // group, -(-self.steps // group)):
            tokens, targets = self.sample(group * self.batch, self.rng("training", draw))
            for step in range(max(draw * group, begin), min((draw + 1) * group, self.steps)):
                rows = slice(step % group * self.batch, (step % group + 1) * self.batch)
                yield tasks.Batch(tokens[rows], targets[rows])

    @property
    def entries(self) -> int:
        """About how many numbers it takes to draw one sequence."""
        return self.architecture.length + self.states

    @property
    @abstractmethod
    def architecture(self) -> Architecture:
        """The model's shape."""

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name for progress reports."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> tasks.Batch:
        """Fresh sequences with their targets."""

    @abstractmethod
    def score(self, model: Transformer, batch: tasks.Batch) -> np.ndarray:
        """The task's measure of `model` on each sequence."""

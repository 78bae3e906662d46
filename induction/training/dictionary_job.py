"""Training on dictionary lookup."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

import theory
from dynamics._support import checks
from dynamics.models.transformer import Architecture, Layer, Transformer, tasks
from induction.training.job import Job

Start = Literal["random", "fourier"]


@dataclass(frozen=True, kw_only=True)
class DictionaryJob(Job):
    """Dictionary lookup by attention alone. Consecutive pairs get learnt absolute positions, the others none.

    Queries and keys are normalised. Without that, about 2% of the keys shrink to nothing and are never found.

    Attributes:
        queries: queries after each dictionary, each with its own loss.
        start: "fourier" starts the embedding and the read-out from the construction's points on circles.
    """

    layout: tasks.Layout
    states: int = 1000
    pairs: int = 100
    queries: int = 16
    start: Start = "random"
    layers: int = 1
    steps: int = 2000
    rate: float = 2e-2

    def __post_init__(self) -> None:
        checks.choice("layout", self.layout, tasks.Layout)
        checks.choice("start", self.start, Start if self.layout == "same" else ("random",))
        checks.whole_fields(self, states=(2, 2**14), queries=(1, 1024))
        checks.whole_fields(self, pairs=(1, self.states))
        super().__post_init__()
        if self.start == "fourier" and (self.width % 4 or self.width > 1024):
            raise ValueError(f"width is {self.width}; the Fourier start needs a multiple of 4, up to 1,024.")

    @cached_property
    def architecture(self) -> Architecture:
        stack, symbols = (Layer(self.heads, norm="query-key"),) * self.layers, self.states
        if self.layout == "same":
            length = self.pairs + self.queries - 1
            return Architecture(symbols + 1, symbols, self.width, length, stack, "none", fields=2)
        return Architecture(symbols, symbols, self.width, 2 * self.pairs + self.queries - 1, stack, "absolute")

    @property
    def label(self) -> str:
        return f"{self.pairs} pairs, {self.start} start, width {self.width}, seed {self.seed}"

    def initial(self) -> Transformer:
        model = super().initial()
        if self.start == "random":
            return model
        points = theory.circuits.circle(self.states, theory.circuits.choose_frequencies(self.states, self.width // 4))
        embedding, readout = np.pad(points, ((0, 1), (0, 0))), np.pad(points.T, ((0, self.width // 2), (0, 0)))
        return model.replace({"embedding": embedding, "readout.weight": readout})

    def sample(self, count: int, rng: np.random.Generator) -> tasks.Batch:
        return tasks.dictionary(self.states, self.pairs, self.queries, self.layout, count, rng)

    def score(self, model: Transformer, batch: tasks.Batch) -> np.ndarray:
        """The accuracy, in per cent."""
        return 100 * (model.predict(batch.tokens, self.queries).argmax(-1) == batch.targets).mean(-1)

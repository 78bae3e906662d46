"""Training on Markov chains."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

import dynamics
import theory
from dynamics._support import checks
from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer, tasks
from induction.training.job import Job

Mlp = Literal["paper", "standard", "none"]
Positions = Literal["relative", "absolute"]


def divergence(truth: np.ndarray, law: np.ndarray) -> np.ndarray:
    """KL(truth ‖ law) in nats, averaged over each sequence's positions. `truth` must be positive."""
    return (truth * np.log(truth / np.maximum(law, 1e-300))).sum(-1).mean(-1)


@dataclass(frozen=True, kw_only=True)
class MarkovJob(Job):
    """Next-token prediction on chains x_0..x_T with flat Dirichlet rows, with the loss at every position.

    Attributes:
        mlp: each layer's MLP: the paper's three steps x + Norm(ReLU(xW + b)), a pre-norm block, or none.
    """

    states: int = 2
    order: int = 2
    length: int = 32
    layers: int = 2
    mlp: Mlp = "paper"
    positions: Positions = "relative"
    steps: int = 3000
    rate: float = 5e-3

    def __post_init__(self) -> None:
        checks.whole_fields(self, order=(1, 19))
        checks.whole_fields(self, length=(self.order + 1, 2**14))
        checks.choice("mlp", self.mlp, Mlp)
        checks.choice("positions", self.positions, Positions)
        super().__post_init__()
        if self.states ** (self.order + 1) > 2**16:
            raise ValueError(f"A kernel would have {self.states}^{self.order + 1} entries; keep that within 65,536.")

    @cached_property
    def prior(self) -> "dynamics.DirichletPrior":
        """The law of each sequence's kernel."""
        return dynamics.DirichletPrior(self.states, order=self.order)

    @cached_property
    def architecture(self) -> Architecture:
        layer = {
            "paper": Layer(self.heads, (Sublayer(),) * 3),
            "standard": Layer(self.heads, (Sublayer(norm="input", hidden=4 * self.width),), norm="input"),
            "none": Layer(self.heads),
        }[self.mlp]
        stack = (layer,) * self.layers
        return Architecture(self.states, self.states, self.width, self.length, stack, self.positions, final_norm=True)

    @property
    def entries(self) -> int:
        return self.states * (self.length + self.states**self.order)

    @property
    def label(self) -> str:
        return f"order {self.order}, {self.layers}-layer, seed {self.seed}"

    def sample(self, count: int, rng: np.random.Generator) -> tasks.Batch:
        return tasks.markov(self.prior, self.length, count, rng)

    def score(self, model: Transformer, batch: tasks.Batch) -> np.ndarray:
        """The loss above the Bayes predictor's, which is the divergence from that predictor."""
        return divergence(theory.bayes_predictor(self.prior, batch.tokens), model.predict(batch.tokens))

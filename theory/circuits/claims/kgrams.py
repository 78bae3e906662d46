"""The checks of the k-gram constructions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import dynamics
from dynamics.models.transformer import Transformer
from theory.circuits import inputs, measures, precision
from theory.circuits.accuracy import TOLERANCE
from theory.circuits.claims.result import Result, worst
from theory.circuits.claims.trials import trials
from theory.circuits.kgram import CONSTRUCTIONS, Part, kgram_temperature, kgram_transformer

_PARTS: dict[Part, str] = {"relu": "ReLU", "norm": "norm"}
_BROKEN = 0.1
"""An error that no tolerance excuses."""


@dataclass(frozen=True)
class Kgrams:
    """The claims of arXiv 2508.07208 at one size. Making one refuses a size that float64 cannot resolve."""

    states: int
    order: int
    length: int
    tolerance: float = TOLERANCE
    seed: int = 0

    def __post_init__(self) -> None:
        self.model("Theorem 3")

    @property
    def sizes(self) -> str:
        return f"S={self.states} k={self.order} T={self.length}"

    def model(self, name: str) -> Transformer:
        """The construction `name`, one of `CONSTRUCTIONS`."""
        options = CONSTRUCTIONS[name]
        return kgram_transformer(self.states, self.order, self.length, tolerance=self.tolerance, **options)

    def check(self, name: str, model: Transformer) -> Result:
        """Whether `model` is the conditional k-gram at every position."""
        tried = trials(self.states, self.order, self.length, self.seed)
        errors = [(len(tokens), measures.kgram_error(model, tokens, self.order)) for tokens in tried]
        return worst(name, self.sizes, errors, self.tolerance)

    def __iter__(self) -> Iterator[Result]:
        for name in CONSTRUCTIONS:
            yield self.check(name, self.model(name))
        states, order, length = self.states, self.order, self.length
        tokens = inputs.probes(states, order, length, np.random.default_rng(self.seed))
        coarse = precision.coarse_kgram(states, order, length)
        places = precision.sufficient_places(states, order, length)
        error = measures.kgram_error(coarse.rounded(places, activations=True), tokens, order)
        claim = f"Error 1/T with {coarse.integer_bits + places} bits"
        yield Result(claim, self.sizes, len(tokens), error, precision.coarse_tolerance(length))
        if order == 1 and length > 1:
            yield self._against_reduced_model()
        if order > 1 and length >= 4 * order + 4:  # shorter inputs need not hold a match beside a near miss
            tokens = inputs.echoes(states, order, min(length + 1, 128), 32, np.random.default_rng(self.seed))
            for part, name in _PARTS.items():
                model = kgram_transformer(states, order, length, tolerance=self.tolerance, without=part)
                error = measures.kgram_error(model, tokens, order)
                yield Result(f"Theorem 3 breaks without its {name}", self.sizes, len(tokens), error, _BROKEN, True)

    def _against_reduced_model(self) -> Result:
        """With all weight on lag 1 and a = κ, the reduced model differs only by counting position 0 if x_0 = x_T."""
        tokens = np.random.default_rng(self.seed).integers(self.states, size=(64, self.length + 1))
        tokens[:, 0] = (tokens[:, -1] + 1) % self.states
        tokens[:, 1] = tokens[:, -1]  # so that the 1-gram is defined
        problem = dynamics.Problem(dynamics.DirichletPrior(self.states), self.length)
        kappa = kgram_temperature(1, self.length, self.tolerance)
        reduced = dynamics.predict(problem, [0, kappa], kappa, tokens)
        built = self.model("Theorem 3").predict(tokens, last=1)[:, 0]
        error = float(abs(built - reduced).max())
        return Result("Equals the reduced model if x_0 ≠ x_T", self.sizes, len(tokens), error, self.tolerance)

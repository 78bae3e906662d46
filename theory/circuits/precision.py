"""The bits that a construction needs in fixed point."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics.models.transformer import Transformer
from theory.circuits.induction import induction_transformer
from theory.circuits.inputs import probes
from theory.circuits.kgram import kgram_temperature, kgram_transformer
from theory.circuits.measures import induction_error, kgram_error


class Bits(NamedTuple):
    """A fixed-point format: `whole` counts the sign too."""

    whole: int
    fraction: int

    @property
    def total(self) -> int:
        return self.whole + self.fraction


def least_bits(model: Transformer, good: Callable[[Transformer], bool], activations: bool) -> Bits:
    """The fixed-point format from which on `model` is `good`.

    A coarse rounding can be lucky, so the search comes down from places enough to fix every score to 1/16.
    """
    start = model.integer_bits + 4
    enough = next((places for places in range(start, 200) if good(model.rounded(places, activations))), None)
    if enough is None:
        raise ValueError("No precision makes this model good enough; ask for less.")
    while 0 < enough <= start and good(model.rounded(enough - 1, activations)):
        enough -= 1
    return Bits(model.integer_bits, enough)


def coarse_tolerance(length: int) -> float:
    """1/T, the error in the paper's claim about precision."""
    return 1 / max(length, 2)


def coarse_kgram(states: int, order: int, length: int) -> Transformer:
    """Theorem 3 at the tolerance 1/T."""
    return kgram_transformer(states, order, length, tolerance=coarse_tolerance(length))


def kgram_bits(states: int, order: int, length: int, activations: bool, rng: np.random.Generator) -> Bits:
    """The format at which Theorem 3's error reaches 1/T, with the weights or also the activations rounded."""
    tokens = probes(states, order, length, rng)
    model, limit = coarse_kgram(states, order, length), coarse_tolerance(length)
    return least_bits(model, lambda rounded: kgram_error(rounded, tokens, order) <= limit, activations)


def sufficient_places(states: int, order: int, length: int) -> int:
    """Binary places that keep Theorem 3 within 1/T: log2(max(κ, T)·T·√d) + 2, which is O(log T + k) for a fixed S.

    A rounding of 2^-places in each coordinate moves a score by about κ√d times that. And each of T attention
    weights that is rounded away moves the output by 2^-places.
    """
    kappa = kgram_temperature(order, length, coarse_tolerance(length))
    return math.ceil(math.log2(max(kappa, length) * length * math.sqrt(6 * states + 3))) + 2


def induction_bits(states: int, length: int, rng: np.random.Generator) -> Bits:
    """The format, for weights and activations, at which the two-layer induction head is within 1/4 of one-hot."""
    tokens = probes(states, 1, length, rng)
    model = induction_transformer(states, length, tolerance=0.25)
    return least_bits(model, lambda rounded: induction_error(rounded, tokens) <= 0.25, activations=True)

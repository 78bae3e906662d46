"""Parameter counts: the formulas of arXiv 2508.07208 (Remark 2 and Table 1) beside the models built here."""

from typing import NamedTuple

import numpy as np

from dynamics._support import checks
from theory.circuits.kgram import CONSTRUCTIONS, kgram_transformer


class Count(NamedTuple):
    """One model's size: by its published formula, and as stored here with and without its zeros. None if unknown."""

    model: str
    published: int | None
    stored: int | None
    nonzero: int | None


def published_counts(states: int, order: int, length: int, width: int | None = None) -> dict[str, int]:
    """Each published formula's value. Bietti et al. leave their `width` open; the default is 6S+3.

    Bietti's and Edelman's models are first-order, whatever `order` is.
    """
    s, k, t = (checks.integer(*item, 1) for item in (("states", states), ("order", order), ("length", length)))
    d = 6 * s + 3
    free = d if width is None else checks.integer("width", width, 1)
    return {
        "Bietti et al.": 9 * free**2 + free * s + t * free,
        "Edelman et al.": 21 * s**2 + 3 * t * s,
        "Nichani et al.": (k + (k + 1) ** 2) * (s + t) ** 2 + t * (s + t),
        "Theorem 1": 15 * d**2 + d * (3 * t + 2 * s + 10),
        "Theorem 3": 9 * d**2 + d * (2 * t + 2 * s + 9),
        "Theorem 3, query-key norm": 8 * d**2 + d * (2 * t + 2 * s + 9),
    }


def parameter_counts(states: int, order: int, length: int) -> list[Count]:
    """The published counts, and the real ones of the constructions."""
    published = published_counts(states, order, length)
    rows = [Count(name, count, None, None) for name, count in published.items() if name not in CONSTRUCTIONS]
    for name, options in CONSTRUCTIONS.items():
        model = kgram_transformer(states, order, length, temperature=1.0, **options)
        nonzero = sum(int(np.count_nonzero(array)) for array in model.weights.values())
        rows.append(Count(name, published.get(name), model.parameters, nonzero))
    return rows

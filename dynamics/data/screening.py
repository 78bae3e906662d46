"""Finding the rare kernels of any prior that carry much of the loss.

Kernels are cheap to draw and costly to evaluate. So a large pool is sorted into bands by a cheap score, and every band
is evaluated, however few kernels it has.
"""

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains

_BAND = 4.0
"""The ratio of the scores at the two ends of a band."""
_OUTLYING = 50.0


def pool_size(contexts: int, states: int) -> int:
    """How many kernels to screen: 2²⁰ for a few states, and fewer where the score is slow."""
    return int(min(2**20, 2**28 // contexts**3, 2**24 // (contexts * states)))


def difficulty(kernels: Floats, length: float) -> Floats:
    """About how many tokens each chain needs to visit all its contexts, and at most of the order of `length`."""
    law, escapes = chains.eliminate(chains.mix(kernels, 1 / (min(length, 1e12) + 1)))
    return 1 / np.minimum(law.min(axis=0), escapes.min(axis=0)).clip(1 / (len(kernels) * min(length, 1e12)))


def has_outliers(scores: Floats) -> bool:
    """Whether some kernels are far more difficult than most."""
    return bool(scores.max() > _OUTLYING * np.median(scores))


def select(scores: Floats, weights: Floats, count: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """About `count` members of a pool and their weights, whose weighted sum is unbiased for the pool's.

    Half go to the bands by their weight, and half by weight × score. A band's members are evenly spaced in its score.
    """
    order = np.argsort(scores)
    bands = np.split(order, 1 + np.flatnonzero(np.diff(np.log(scores[order]) // np.log(_BAND))))
    masses = np.array([(weights[band].sum(), weights[band] @ scores[band]) for band in bands])
    chosen, shares = [], []
    for band, mass, due in zip(bands, masses[:, 0], (masses / masses.sum(axis=0)).mean(axis=1), strict=True):
        size = max(1, round(due * count))
        marks = (np.arange(size) + rng.random()) * mass / size
        chosen.append(band[np.searchsorted(weights[band].cumsum(), marks).clip(max=len(band) - 1)])
        shares.append(np.full(size, mass / size))
    return np.concatenate(chosen), np.concatenate(shares) * count / masses[:, 0].sum()

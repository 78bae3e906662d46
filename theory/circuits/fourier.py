"""Integers as points on circles: the choice of frequencies, and their margin."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats

MAX_SYMBOLS = 2**14
MAX_FREQUENCIES = 256
_CANDIDATES = 512
"""The most frequencies that the search tries for each place."""


def deficits(symbols: int, frequencies: Sequence[int]) -> Floats:
    """Entry [f, δ] is 1 - cos(2πω_f δ/N), without cancellation."""
    return 2 * np.sin(np.pi / symbols * (np.outer(frequencies, np.arange(symbols)) % symbols)) ** 2


def margin(symbols: int, frequencies: Sequence[int]) -> float:
    """min over δ ≠ 0 of Σ_f (1 - cos(2πω_f δ/N)): the least lead in score of a key over any other."""
    return float(deficits(symbols, frequencies).sum(0)[1:].min())


def choose_frequencies(symbols: int, frequencies: int | Sequence[int]) -> tuple[int, ...]:
    """Checked frequencies: the given ones, or that many chosen for their margin."""
    symbols = checks.integer("symbols", symbols, 2, MAX_SYMBOLS)
    if np.ndim(frequencies) == 0:
        return _search(symbols, checks.integer("frequencies", frequencies, 1, MAX_FREQUENCIES))
    chosen = tuple(checks.integer("A frequency", item, 1, symbols - 1) for item in np.ravel(frequencies).tolist())
    checks.integer("The number of frequencies", len(chosen), 1, MAX_FREQUENCIES)
    if np.gcd.reduce([symbols, *chosen]) > 1:
        raise ValueError(f"The frequencies {chosen} give two of the {symbols} symbols one embedding; include 1.")
    return chosen


@lru_cache(maxsize=64)
def _search(symbols: int, count: int) -> tuple[int, ...]:
    """Frequency 1 and others added greedily, then swapped one at a time while the margin grows: a local optimum."""
    candidates = np.unique(np.linspace(1, symbols // 2, _CANDIDATES).round().astype(int))
    table = deficits(symbols, candidates.tolist())[:, 1 : symbols // 2 + 1]

    def best(others: list[int]) -> tuple[int, float]:
        margins = (table + table[others].sum(0)).min(1).round(12)
        return int(margins.argmax()), float(margins.max())

    chosen, reached = [0], 0.0
    while len(chosen) < count:
        index, reached = best(chosen)
        chosen.append(index)
    while True:
        before = reached
        for place in range(1, count):
            index, value = best(chosen[:place] + chosen[place + 1 :])
            if value > reached:
                chosen[place], reached = index, value
        if reached == before:
            return tuple(sorted(candidates[chosen].tolist()))

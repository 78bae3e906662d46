"""The temperature that same-position lookup needs, and the dictionary that needs it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Integers
from dynamics.models.transformer import tasks
from theory.circuits.fourier import choose_frequencies, deficits


class HardestLookup(NamedTuple):
    """The dictionary that the same-position construction gets right last as its temperature rises.

    Attributes:
        temperature: the factor on the scores above which the argmax is right on every dictionary of this size.
        tokens: the input; its right answer is 0.
    """

    temperature: float
    tokens: Integers


def hardest_lookup(symbols: int, pairs: int, frequencies: int | Sequence[int] = 1) -> HardestLookup:
    """The exact temperature needed for 100% accuracy with one query, and the input that needs it.

    Write m(δ) for the deficit in score at distance δ. The answer v loses to v + δ once the attention that leaks,
    relative to the right key's, passes m(δ)/max_c (m(c) - m(c - δ)). The most leaks when the other keys are the
    nearest ones, and the query attends to itself with deficit F. All of them then carry the maximising c.
    """
    from scipy import optimize, special

    chosen = choose_frequencies(symbols, frequencies)
    pairs = checks.integer("pairs", pairs, 1, symbols)
    deficit = deficits(symbols, chosen).sum(0)
    shifts = np.lib.stride_tricks.sliding_window_view(np.tile(deficit, 2), symbols)[::-1]  # row δ is m(c - δ)
    pulls = np.array([(deficit - shifts[delta]).max() for delta in range(1, symbols // 2 + 1)])
    allowed = deficit[1 : symbols // 2 + 1] / pulls
    decoy = int((deficit - shifts[allowed.argmin() + 1]).argmax())
    nearest = np.argsort(deficit, kind="stable")[:pairs]
    rivals = np.append(deficit[nearest[1:]], len(chosen))

    def surplus(temperature: float) -> float:
        return float(special.logsumexp(-temperature * rivals) - np.log(allowed.min()))

    needed = optimize.brentq(surplus, 0, (surplus(0) + 1) / rivals.min()) if surplus(0) > 0 else 0.0
    keys, values = (nearest + decoy) % symbols, np.where(np.arange(pairs) > 0, decoy, 0)
    return HardestLookup(float(needed), tasks.dictionary_tokens(keys, values, [decoy], symbols, "same"))

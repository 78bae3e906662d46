"""How Monte Carlo's time grows with T."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import fft

import dynamics
from dynamics._support import parallel
from induction.benchmarks.accuracy import Case, timed

LENGTHS = (127, 1000, 10_000, 100_000)
_TOKENS = 2**23


def _call(length: int, samples: int) -> partial["dynamics.Estimate"]:
    case = Case(length)
    return partial(dynamics.gradient, case.problem(), *case.point(), False, "monte-carlo", samples)


def _transforms(length: int, samples: int, _: int) -> None:
    """The FFTs that `samples` sequences need at S = 3, and nothing else: two forward and one back for two channels."""
    size, rows = fft.next_fast_len(2 * length + 1, real=True), max(2, 2**16 // length)
    signal = np.ones((rows, size))

    def batch(_: int) -> None:
        fft.irfft(fft.rfft(signal))
        fft.rfft(signal)

    list(parallel.ordered_map(batch, range(2 * samples // rows)))


def by_length(length: int) -> dict[str, Any]:
    """Nanoseconds a sequence over T·log₂T, and the whole time over that of its FFTs alone."""
    samples = max(64, 1 << int(math.log2(_TOKENS / length)))
    seconds, transforms = (
        timed(call, 3)[0] for call in (_call(length, samples), partial(_transforms, length, samples))
    )
    each = 1e9 * seconds / (samples * length * math.log2(length))
    return {"length": length, "ns_over_T_log2_T": each, "time_over_ffts_alone": seconds / transforms}

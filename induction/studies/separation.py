"""What the induction task costs: the size that one layer must have, and the size that two layers do have."""

import numpy as np

from dynamics._support.progress import Progress
from induction.store import Record
from theory import circuits

FIGURES = ("layer_separation",)
_STATES, _LENGTHS = 3, tuple(2**power for power in range(3, 12))


def compute(seed: int, progress: Progress) -> Record:
    rng, bits = np.random.default_rng(seed), []
    for done, length in enumerate(_LENGTHS):
        progress("bits", done / len(_LENGTHS))
        bits.append(circuits.precision.induction_bits(_STATES, length, rng).total)
    summary = {"lengths": _LENGTHS, "bits": bits, "width": circuits.induction_transformer(_STATES, 1).width}
    return Record("separation", {"states": _STATES, "seed": seed}, summary, figures=FIGURES)

"""The k-gram constructions: their attention, their error against temperature and bits, and their size."""

from typing import Any

import numpy as np

from dynamics._support.progress import Progress
from induction.store import Record
from theory import circuits

FIGURES = ("constructed_attention", "error_temperature", "error_bits", "parameter_counts")
_STATES, _LENGTH, _ORDERS = 2, 128, (1, 2, 4, 6)
_SHOWN = {"states": 2, "order": 3, "length": 31}
_BITS_ORDERS, _BITS_LENGTHS = (1, 2, 3, 4, 5, 6), (16, 32, 64, 128, 256)
_COUNTED = {"states": 8, "order": 3}


def _attention(rng: np.random.Generator) -> dict[str, Any]:
    tokens = rng.integers(_SHOWN["states"], size=_SHOWN["length"] + 1)
    models = [
        circuits.kgram_transformer(_SHOWN["states"], _SHOWN["order"], _SHOWN["length"], h) for h in ((2, 1), (1, 1))
    ]
    return {"tokens": tokens, "maps": np.concatenate([layer for model in models for layer in model.attention(tokens)])}


def _errors(rng: np.random.Generator) -> dict[str, Any]:
    """Theorem 3's error on worst-case and on random inputs, as κ rises and as binary places are added."""
    measures, temperatures, places = circuits.measures, np.geomspace(0.1, 1e8, 73), range(2, 44)
    by_temperature, by_bits, whole = [], [], []
    for order in _ORDERS:
        tried = circuits.inputs.near_misses(_LENGTH + 1), rng.integers(_STATES, size=(3, _LENGTH + 1))
        models = [circuits.kgram_transformer(_STATES, order, _LENGTH, temperature=kappa) for kappa in temperatures]
        by_temperature.append([[measures.kgram_error(model, tokens, order) for model in models] for tokens in tried])
        coarse, both = circuits.precision.coarse_kgram(_STATES, order, _LENGTH), np.concatenate(tried)
        whole.append(coarse.integer_bits)
        by_bits.append(
            [[measures.kgram_error(coarse.rounded(n, a), both, order) for n in places] for a in (False, True)]
        )
    return {
        "temperatures": temperatures,
        "error_by_temperature": np.array(by_temperature),
        "chosen_temperatures": np.array([circuits.kgram_temperature(order, _LENGTH) for order in _ORDERS]),
        "bits": np.add.outer(whole, places),
        "error_by_bits": np.array(by_bits),
    }


def _bits_needed(rng: np.random.Generator, progress: Progress) -> tuple[np.ndarray, dict[str, Any]]:
    """The bits for error 1/T, (rounded activations or not, k, T), and their least-squares fit by k and log2 T."""
    needed = np.empty((2, len(_BITS_ORDERS), len(_BITS_LENGTHS)))
    for done, (both, row, column) in enumerate(np.ndindex(needed.shape)):
        progress("bits", done / needed.size)
        size = _STATES, _BITS_ORDERS[row], _BITS_LENGTHS[column]
        needed[both, row, column] = circuits.precision.kgram_bits(*size, bool(both), rng).total
    design = np.array([(order, np.log2(length), 1) for order in _BITS_ORDERS for length in _BITS_LENGTHS])
    fits = {}
    for name, bits in zip(("weights", "weights and activations"), needed.reshape(2, -1), strict=True):
        slopes = np.linalg.lstsq(design, bits)[0]
        fits[name] = dict(zip(("per_order", "per_doubling", "constant"), slopes, strict=True))
        fits[name]["largest_residual"] = abs(design @ slopes - bits).max()
    return needed, fits


def compute(seed: int, progress: Progress) -> Record:
    rng, lengths = np.random.default_rng(seed), [2**power for power in range(3, 13)]
    arrays = _attention(rng) | _errors(rng) | {"counted_lengths": np.array(lengths)}
    arrays["bits_needed"], fits = _bits_needed(rng, progress)
    counts = [[row._asdict() for row in circuits.parameter_counts(**_COUNTED, length=length)] for length in lengths]
    settings = {"states": _STATES, "length": _LENGTH, "orders": _ORDERS, "shown": _SHOWN, "counted": _COUNTED}
    settings |= {"bits_orders": _BITS_ORDERS, "bits_lengths": _BITS_LENGTHS, "seed": seed}
    return Record("circuits", settings, {"bits_fit": fits, "counts": counts}, arrays, FIGURES)

"""The same-position lookup construction: its circle, and the temperature that it needs at each width."""

import numpy as np

from dynamics._support.progress import Progress
from dynamics.models.transformer import tasks
from induction.store import Record
from theory import circuits

FIGURES = ("unit_circle", "temperature_width")
_SYMBOLS, _PAIRS, _FREQUENCIES, _DICTIONARIES = 1000, 100, (1, 2, 4, 8), 512
_EXAMPLE = {"symbols": 12, "pairs": 5}


def _example(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """One small lookup, well below and above the temperature that every dictionary of its size needs."""
    symbols, pairs = _EXAMPLE["symbols"], _EXAMPLE["pairs"]
    keys, values = (rng.choice(symbols, pairs, replace=False) for _ in range(2))
    tokens = tasks.dictionary_tokens(keys, values, keys[:1], symbols, "same")
    temperatures = circuits.hardest_lookup(symbols, pairs).temperature * np.array([0.2, 2.0])
    models = [circuits.dictionary_transformer(symbols, pairs, temperature=value) for value in temperatures]
    attention = np.array([model.attention(tokens)[0][0, -1] for model in models])
    return {"tokens": tokens, "points": circuits.circle(symbols), "temperatures": temperatures, "attention": attention}


def _sampled_temperature(frequencies: int, ceiling: float, batch: tasks.Batch) -> float:
    """The least temperature, to 1%, at which every dictionary of `batch` is answered rightly."""
    low, high = ceiling / 1024, ceiling
    while high > 1.01 * low:
        middle = np.sqrt(low * high)
        model = circuits.dictionary_transformer(_SYMBOLS, _PAIRS, frequencies, temperature=middle)
        right = (model.predict(batch.tokens, last=1).argmax(-1) == batch.targets).all()
        low, high = (low, middle) if right else (middle, high)
    return high


def compute(seed: int, progress: Progress) -> Record:
    rng = np.random.default_rng(seed)
    batch, rows = tasks.dictionary(_SYMBOLS, _PAIRS, 1, "same", _DICTIONARIES, rng), []
    for done, count in enumerate(_FREQUENCIES):
        progress("temperatures", done / len(_FREQUENCIES))
        chosen = circuits.choose_frequencies(_SYMBOLS, count)
        worst = circuits.hardest_lookup(_SYMBOLS, _PAIRS, chosen).temperature
        sizes = {"width": 4 * count, "frequencies": chosen, "margin": circuits.margin(_SYMBOLS, chosen)}
        rows.append(sizes | {"worst_case": worst, "sampled": _sampled_temperature(count, worst, batch)})
    settings = {"symbols": _SYMBOLS, "pairs": _PAIRS, "dictionaries": _DICTIONARIES, "example": _EXAMPLE, "seed": seed}
    return Record("lookup", settings, {"widths": rows}, _example(rng), FIGURES)

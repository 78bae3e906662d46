"""What is measured of a model trained on dictionary lookup, and the published values to set beside it."""

from typing import Any

import numpy as np

from dynamics.data.averaging import summarise
from dynamics.models.transformer import Transformer
from induction.training.dictionary_job import DictionaryJob

_WIDTHS = (4, 8, 16, 32)
_PUBLISHED = {
    ("same", "random", 100, 1000): ((1.25, 0.37), (61.73, 1.05), (99.77, 0.04), (99.94, 0.03)),
    ("same", "fourier", 100, 1000): ((1.84, 1.46), (99.86, 0.10), (99.99, 0.00), (99.99, 0.02)),
    ("consecutive", "random", 10, 20): ((13.64, 0.30), (18.07, 0.55), (21.25, 0.17), (21.71, 0.09)),
    ("consecutive", "random", 20, 200): ((3.97, 0.30), (3.43, 0.25), (3.62, 0.12), (4.92, 0.16)),
    ("consecutive", "random", 100, 1000): ((0.45, 0.04), (0.57, 0.04), (0.58, 0.03), (0.47, 0.03)),
}
"""Accuracy in per cent and its SD at each width, from a summary of Strobl, Angluin and Frank's tables."""
_DICTIONARIES, _PARTS = 128, 16


def published(job: DictionaryJob) -> tuple[float, float] | None:
    """The published mean and SD for this cell of the tables, if it is one."""
    row = _PUBLISHED.get((job.layout, job.start, job.pairs, job.states))
    return row[_WIDTHS.index(job.width)] if row and job.width in _WIDTHS and job.layers == job.heads == 1 else None


def accuracy(job: DictionaryJob, model: Transformer) -> dict[str, Any]:
    """Accuracy in per cent on fresh dictionaries, beside two guesses that ignore the query."""
    scores, any_token, commonest = [], [], []
    for part in range(_PARTS):
        batch = job.sample(_DICTIONARIES, job.rng("test", part))
        listed = batch.tokens.reshape(_DICTIONARIES, -1)[:, : 2 * job.pairs]
        modes = np.array([np.bincount(values).argmax() for values in listed[:, 1::2]])
        scores.append(job.score(model, batch))
        any_token.append((listed[:, :, None] == batch.targets[:, None]).mean())
        commonest.append((modes[:, None] == batch.targets).mean())
    mean, error = summarise(np.concatenate(scores))
    guesses = {"guess_any_token": 100 * np.mean(any_token), "guess_commonest_value": 100 * np.mean(commonest)}
    return {"accuracy": mean, "stderr": {"accuracy": error}, **guesses}


def spectrum(job: DictionaryJob, model: Transformer) -> np.ndarray:
    """The embedding's power at frequencies 1..N/2 over the symbols, scaled so that a flat spectrum is 1."""
    power = (abs(np.fft.rfft(model.weights["embedding"][: job.states], axis=0)[1:]) ** 2).sum(1)
    return power / power.mean()

"""The training loop: fresh data for every step, progress, checkpoints and an exact resume."""

import itertools
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynamics import transformer
from dynamics._support.progress import Progress, silent
from induction import files
from induction.training import checkpoints
from induction.training.job import Job

_LOOKS = 24
_MONITORED = 128
"""Sequences behind each point of the learning curve."""
_STRIDE = 25
"""Steps between checks of the loss, which are also the places where a run can be saved."""
_SAVE_SECONDS = 10.0


class Fit(NamedTuple):
    """A trained model, and rows (step, the job's score on a few held-out sequences)."""

    model: transformer.Transformer
    curve: np.ndarray


def fit(job: Job, folder: str | Path | None = None, progress: Progress = silent, fresh: bool = False) -> Fit:
    """Train `job`, keeping a checkpoint in `folder` if one is given.

    A checkpoint that is already there is resumed, unless `fresh`, and the run ends exactly where an unbroken one
    would. It is written every ten seconds, at the end, and when the run is interrupted.
    """
    architecture, optimiser = job.architecture, transformer.Optimiser(job.steps, job.rate, job.decay)
    latest = checkpoints.Checkpoint(0, transformer.start(job.initial()), [])
    file = None
    if folder is not None:
        files.prepare(Path(folder))
        file = checkpoints.path(Path(folder), job)
        if file.exists() and not fresh:
            latest = checkpoints.load(file, latest.state)
    task = job.label + (f" (resumed at step {latest.step:,})" if latest.step else "")
    held_out = job.sample(_MONITORED, job.rng("monitor"))
    marks = np.geomspace(1, 1 + job.steps / _STRIDE, _LOOKS + 1)[1:] - 1
    looks = {*(_STRIDE * np.ceil(marks)).tolist(), job.steps}
    saved, saved_at = latest.step, time.monotonic()
    batches = job.batches(latest.step)
    try:
        progress(task, latest.step / job.steps)
        while latest.step < job.steps:
            begin, state, curve = latest
            end = min(begin + _STRIDE, job.steps)
            for batch in itertools.islice(batches, end - begin):
                state, loss = transformer.advance(architecture, optimiser, state, batch)
            _require_stable(job, end, float(loss), np.asarray(state.vector))
            if end in looks:
                curve = [*curve, (end, float(job.score(state.model(architecture), held_out).mean()))]
            latest = checkpoints.Checkpoint(end, state, curve)
            if file and time.monotonic() - saved_at > _SAVE_SECONDS:
                checkpoints.save(file, latest)
                saved, saved_at = end, time.monotonic()
            progress(task, end / job.steps)
    finally:
        if file and latest.step > saved:
            checkpoints.save(file, latest)
    return Fit(latest.state.model(architecture), np.array(latest.curve))


def _require_stable(job: Job, step: int, loss: float, weights: np.ndarray) -> None:
    """A loss far above a uniform guess's is divergence, even while layer norms keep it finite."""
    guess = np.log(job.architecture.outputs)
    if not (loss < 20 * guess and np.isfinite(weights).all()):
        raise ValueError(
            f"Training diverged by step {step:,}: the loss is {loss:.3g}, where a uniform guess has {guess:.3g}; "
            f"give a rate below {job.rate:g}."
        )

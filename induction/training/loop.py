"""The training loop: fresh data for every step, progress, checkpoints and an exact resume."""

import itertools
import time
from collections.abc import MutableMapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynamics import transformer
from dynamics._support.progress import Progress, silent
from induction import files
from induction.checkpoints import Arrays, Checkpoints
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


class _Position(NamedTuple):
    """A training after `step` steps. `curve` has a row (step, score) for each look at the model so far."""

    step: int
    state: "transformer.State"
    curve: list[tuple[int, float]]

    def arrays(self) -> Arrays:
        state = {f"state_{index}": array for index, array in enumerate(self.state.arrays())}
        return {**state, "step": np.array(self.step), "curve": np.array(self.curve)}

    def restored(self, arrays: Arrays) -> "_Position":
        state = self.state.restored([array for name, array in arrays.items() if name.startswith("state_")])
        return _Position(int(arrays["step"]), state, [(int(step), float(score)) for step, score in arrays["curve"]])


def fit(job: Job, folder: str | Path | None = None, progress: Progress = silent, fresh: bool = False) -> Fit:
    """Train `job`, keeping a checkpoint under `folder` if one is given.

    A checkpoint that is already there is resumed, unless `fresh`, and the run ends exactly where an unbroken one
    would. It is written every ten seconds, at the end, and when the run is interrupted.
    """
    architecture, optimiser = job.architecture, transformer.Optimiser(job.steps, job.rate, job.decay)
    latest = _Position(0, transformer.start(job.initial()), [])
    kept: MutableMapping[str, Arrays] = {}
    if folder is not None:
        files.prepare(Path(folder))
        kept = Checkpoints(Path(folder), type(job).__name__, job, keep=True)  # experiments share finished jobs
    if not fresh and (arrays := kept.get("latest")):
        latest = latest.restored(arrays)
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
            latest = _Position(end, state, curve)
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                kept["latest"] = latest.arrays()
                saved, saved_at = end, time.monotonic()
            progress(task, end / job.steps)
    finally:
        if latest.step > saved:
            kept["latest"] = latest.arrays()
    return Fit(latest.state.model(architecture), np.array(latest.curve))


def _require_stable(job: Job, step: int, loss: float, weights: np.ndarray) -> None:
    """A loss far above a uniform guess's is divergence, even while layer norms keep it finite."""
    guess = np.log(job.architecture.outputs)
    if not (loss < 20 * guess and np.isfinite(weights).all()):
        raise ValueError(
            f"Training diverged by step {step:,}: the loss is {loss:.3g}, where a uniform guess has {guess:.3g}; "
            f"give a rate below {job.rate:g}."
        )

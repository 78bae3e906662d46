"""Checkpoints: one `.npz` file for each job, named by a digest of its settings and replaced whole or not at all."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from induction import files, store
from induction.training.job import Job

if TYPE_CHECKING:
    from dynamics.models.transformer import State


class Checkpoint(NamedTuple):
    """A training after `step` steps. `curve` has a row (step, score) for each look at the model so far."""

    step: int
    state: "State"
    curve: list[tuple[int, float]]


def path(folder: Path, job: Job) -> Path:
    """Where the checkpoint of `job` is kept. Other settings, or other versions of what computes a step, get another."""
    versions = [version(name) for name in ("induction-dynamics", "jax", "numpy", "optax")]
    return folder / f"{store.digest([type(job).__name__, asdict(job), versions], 20)}.npz"


def save(file: Path, checkpoint: Checkpoint) -> None:
    """Write `checkpoint` over the last one."""
    state = {f"arr_{index}": array for index, array in enumerate(checkpoint.state.arrays())}
    files.write_arrays(file, {**state, "step": checkpoint.step, "curve": checkpoint.curve})


def load(file: Path, like: "State") -> Checkpoint:
    """The checkpoint in `file`, whose state must have the form of `like`."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            state = like.restored([arrays[name] for name in arrays if name.startswith("arr_")])
            return Checkpoint(int(arrays["step"]), state, [(int(n), float(value)) for n, value in arrays["curve"]])
    except files.UNREADABLE as error:
        raise ValueError(f"Cannot resume from {file} ({error}); delete it, or start again with --fresh.") from error

"""Reading the user's own kernels."""

import json
from pathlib import Path

import numpy as np

import dynamics
from induction import files


def read_kernels(path: Path) -> "dynamics.FinitePrior":
    """The finite prior in a .npy or .json file, which holds one kernel or a stack."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".json"):
        raise ValueError(f"{path} is neither .npy nor .json; save the kernels with numpy.save or as nested JSON lists.")
    try:
        with path.open("rb") as file:
            kernels = json.load(file) if suffix == ".json" else np.lib.format.read_array(file, allow_pickle=False)
    except files.UNREADABLE as error:
        raise ValueError(f"Cannot read {path} ({error}); give a file with one array of numbers.") from error
    try:
        return dynamics.FinitePrior(kernels)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error

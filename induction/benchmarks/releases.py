"""The commands that users wait for, against an earlier revision of this project."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

COMMANDS = (("solve", 2), ("solve --joint", 5), ("bound", 3))
"""Each with how many times sooner it is meant to finish."""
_ROOT = Path(__file__).parents[2]


def _unpack(revision: str, folder: Path) -> bool:
    """Put the source at `revision` in `folder`, if this package runs from a clone that has it."""
    try:
        command = ["git", "-C", str(_ROOT), "archive", "--end-of-options", revision]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=io.BytesIO(archive)) as source:
        source.extractall(folder, filter="data")
    return True


def _warm(source: Path, arguments: str, out: Path) -> tuple[float, float, float]:
    """The seconds of the second of two runs from `source`, and its last kl with its error."""
    package = "induction" if (source / "induction").is_dir() else "experiments"
    command = [sys.executable, "-m", package, *arguments.split(), "--json", "--out", str(out)]
    environment = {**os.environ, "PYTHONPATH": str(source)}
    for _ in range(2):
        began = time.perf_counter()
        summary = json.loads(subprocess.run(command, cwd=source, env=environment, capture_output=True).stdout)
    error = summary["kl_stderr"] if "kl_stderr" in summary else summary["stderr"]["kl"]
    return time.perf_counter() - began, np.ravel(summary["kl"])[-1], np.ravel(error)[-1]


def measure(case: tuple[str, int], revision: str) -> dict[str, Any]:
    """One command now and at `revision`. Outside a clone, the columns of that revision are NaN."""
    with tempfile.TemporaryDirectory() as name:
        source, out = Path(name) / "source", Path(name) / "runs"
        now = _warm(_ROOT, case[0], out)
        then = _warm(source, case[0], out) if _unpack(revision, source) else (np.nan,) * 3
    row = {"command": case[0], "seconds": now[0], "seconds_then": then[0], "sooner": then[0] / now[0]}
    return row | {"target": case[1], "kl": now[1], "kl_then": then[1], "stderr": now[2], "stderr_then": then[2]}

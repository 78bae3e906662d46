"""Each command in a new process: on first use, when the loops are compiled, and again."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

COMMANDS = (
    "--help",
    "solve --states 2 --gamma 0.9",
    "gradient",
    "solve",
    "solve --length 1000000 --method flow",
    "solve --states 27 --length 32 --method flow",
    "solve --states 10 --length 10000",
    "solve --order 2 --states 2",
    "solve --optimizer adam",
    *(f"solve --model {name}" for name in ("nichani", "edelman", "chen", "makkuva")),
    "derive",
    "verify",
    "figures trained_loss",
)


def megabytes(usage: Any) -> float:
    """The peak resident memory in a process's resource `usage`."""
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _run(arguments: str, folder: str) -> tuple[float, float, int]:
    """Seconds, peak resident MB and the exit status. `folder` has the caches; no run sees another's checkpoints."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder}
    command, began = [sys.executable, "-m", "induction", *arguments.split()], time.perf_counter()
    with subprocess.Popen(
        command, cwd=tempfile.mkdtemp(dir=folder), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    return time.perf_counter() - began, megabytes(usage), os.waitstatus_to_exitcode(status)


def measure(arguments: str) -> dict[str, Any]:
    """One command, with empty caches and then with full ones."""
    with tempfile.TemporaryDirectory() as folder:
        (first, _, _), (again, peak, status) = _run(arguments, folder), _run(arguments, folder)
    return {
        "command": arguments,
        "first_seconds": first,
        "again_seconds": again,
        "peak_MB": peak,
        "status": status,
    }

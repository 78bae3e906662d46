"""Writing files and folders whole or not at all."""

import io
import os
import shutil
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, RecursionError, zipfile.BadZipFile, zlib.error)
"""What reading a missing, damaged or foreign JSON or NumPy file can raise."""


def prepare(out: Path) -> None:
    """Create the folder `out` and prove it writable, so that no work is done for a result that cannot be kept."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise ValueError(f"Cannot write to {out} ({error.strerror}); give --out a writable folder.") from error


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """A hidden path beside `target` to write to and then rename. Whatever is left there is removed."""
    path = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        yield path
    finally:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def clear_scratch(target: Path) -> None:
    """Remove what killed processes left behind while they wrote the run `target`."""
    for path in target.parent.glob(f".{target.name}.*.partial"):
        shutil.rmtree(path, ignore_errors=True)


def write(target: Path, content: bytes) -> None:
    """Write or replace one file, whole or not at all."""
    with scratch(target) as path:
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        path.replace(target)


def read_arrays(source: Path) -> dict[str, np.ndarray]:
    """The arrays of one `.npz` file. A pickle is refused."""
    with source.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return dict(arrays)


def write_arrays(target: Path, arrays: Mapping[str, Any]) -> None:
    """Write or replace one `.npz` file, with no pickle."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    write(target, buffer.getvalue())

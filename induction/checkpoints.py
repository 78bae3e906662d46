"""The finished parts of an unfinished run, from which the same command goes on."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from induction import files, stamps

Arrays = dict[str, np.ndarray]

_opened: ContextVar[list["Checkpoints"]] = ContextVar("opened")


class Checkpoints(MutableMapping[str, Arrays]):
    """Named sets of arrays under `out/checkpoints`, each an `.npz` file that is written whole or not at all.

    Other settings, input files or code get another folder. A damaged entry counts as missing, and so does one that
    could not be written, as on a worker that does not share the disk: either costs time and nothing else.

    A command only constructs one. Whoever stores the command's record then clears it.

    Args:
        out: the folder that the run will be stored under.
        kind: what is being computed.
        settings: all that decides the result, as a dataclass or a mapping. A `Path` counts by its file's content.
        keep: whether the entries outlive the run, for other runs to share.
    """

    def __init__(self, out: Path, kind: str, settings: Any, keep: bool = False) -> None:
        self.folder = Path(out) / "checkpoints" / stamps.result(kind, settings)
        if not keep:
            _opened.get([]).append(self)

    def _file(self, key: str) -> Path:
        return self.folder / f"{quote(key, safe='')}.npz"

    def __getitem__(self, key: str) -> Arrays:
        try:
            return files.read_arrays(self._file(key))
        except files.UNREADABLE as error:
            raise KeyError(key) from error

    def __setitem__(self, key: str, arrays: Mapping[str, Any]) -> None:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            files.write_arrays(self._file(key), arrays)

    def __delitem__(self, key: str) -> None:
        try:
            self._file(key).unlink()
        except FileNotFoundError as error:
            raise KeyError(key) from error

    def __iter__(self) -> Iterator[str]:
        keys = (unquote(file.stem) for file in sorted(self.folder.glob("*.npz")))
        return (key for key in keys if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        """Remove the folder, and `out/checkpoints` if that leaves it empty."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.folder.parent.rmdir()


@contextmanager
def collecting() -> Iterator[list[Checkpoints]]:
    """A list that gains the checkpoints constructed inside the block, to `clear` once their run is stored."""
    token = _opened.set([])
    try:
        yield _opened.get()
    finally:
        _opened.reset(token)


def clear(opened: Iterable[Checkpoints]) -> None:
    """Remove the checkpoints of a run that is stored."""
    for checkpoints in opened:
        checkpoints.clear()

"""What a descent has computed so far. Training is deterministic, so a repeat reads it back and then goes on."""

import json
import math
import time
from collections import deque
from collections.abc import Callable, MutableMapping, Sequence

import numpy as np

from dynamics._support.arrays import Floats

Store = MutableMapping[str, dict[str, np.ndarray]]
"""Named sets of arrays, such as a dict, a `shelve` or `induction.Checkpoints`."""

INTERVAL = 2.0
"""Seconds between two writes."""
_MOST_BYTES = 2**31


class Journal:
    """The results of costly calls, in order, which are written to `store` in numbered parts.

    Args:
        subject: describes the descent. A store that was written for another is refused.

    Attributes:
        carried: arrays that are kept only as they stood after the latest result, such as an optimiser's state.
    """

    def __init__(self, store: Store | None = None, subject: str = "") -> None:
        self._store, self._subject = store, subject
        self._read: deque[list[Floats]] = deque()
        self._unwritten: list[Sequence[Floats]] = []
        self._parts, self._bytes, self._written = 0, 0, time.monotonic()
        self._replaying, self._inside, self._checked = store is not None, False, False
        self.carried: list[np.ndarray] = []

    def _require(self, same: bool) -> None:
        if not same:
            raise ValueError("The checkpoints are those of another descent; give each descent an empty store.")

    def _load(self) -> None:
        part = self._store.get(f"part {self._parts}") if self._store is not None else None
        if part is None:
            self._replaying, self._written = False, time.monotonic()
            return
        self._require(str(part["subject"]) == self._subject)
        shapes = json.loads(str(part["shapes"]))
        pieces = iter(np.split(part["values"], np.cumsum([math.prod(shape) for each in shapes for shape in each])))
        self._read.extend([next(pieces).reshape(shape) for shape in each] for each in shapes)
        self.carried = [part[f"carried_{index}"] for index in range(len(part) - 3)]
        self._parts, self._bytes = self._parts + 1, self._bytes + part["values"].nbytes

    def _write(self, store: Store) -> None:
        values = np.concatenate([np.ravel(array) for result in self._unwritten for array in result])
        shapes = json.dumps([[np.shape(array) for array in result] for result in self._unwritten])
        part = {"subject": np.array(self._subject), "shapes": np.array(shapes), "values": values}
        store.pop(f"part {self._parts + 1}", None)  # it followed a part that was lost, and may not follow this one
        store[f"part {self._parts}"] = part | {f"carried_{index}": array for index, array in enumerate(self.carried)}
        self._parts, self._bytes = self._parts + 1, self._bytes + values.nbytes
        self._unwritten, self._written = [], time.monotonic()

    def recall(self, compute: Callable[[], Sequence[Floats]]) -> Sequence[Floats]:
        """The next result: the one that was written, or else that of `compute`, whose own recalls are not kept."""
        if self._store is None or self._inside:
            return compute()
        if self._replaying and not self._read:
            self._load()
        first, self._checked = not self._checked, True
        if self._read and not first:
            return self._read.popleft()
        self._inside = True
        result = compute()
        self._inside = False
        if self._read:  # the first result tells problems and models apart
            pairs = zip(result, written := self._read.popleft(), strict=True)
            self._require(all(new.shape == old.shape and np.allclose(new, old, 1e-9, 1e-14) for new, old in pairs))
            return written
        if self._bytes < _MOST_BYTES:
            self._unwritten.append(result)
            if time.monotonic() - self._written >= INTERVAL:
                self._write(self._store)
        return result

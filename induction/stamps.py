"""Names for results, which change whenever anything that decides the result does."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

_PACKAGES = ("dynamics", "theory", "induction")
_LIBRARIES = ("numpy", "scipy", "numba", "jax", "optax")


@cache
def code() -> str:
    """A digest of the source that computes results. It needs no upkeep, and a changed default changes it."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    sources = (path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    for name in sorted(path.relative_to(root).as_posix() for path in sources):
        digest.update(f"{name}\0{(root / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()[:16]


@cache
def _libraries() -> list[str]:
    return [version(name) for name in _LIBRARIES]


def _content(value: Any) -> Any:
    """What stands for a value that JSON does not know. An input file counts by its content, wherever it lies."""
    if isinstance(value, Path):
        return [value.suffix.lower(), value.read_bytes()] if value.is_file() else str(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def result(kind: str, settings: Any) -> str:
    """The same name in every process for what this code and these libraries compute from `settings`."""
    described = json.dumps([kind, settings, code(), _libraries()], sort_keys=True, default=_content)
    return hashlib.sha256(described.encode()).hexdigest()[:16]

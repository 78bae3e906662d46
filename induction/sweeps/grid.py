"""A sweep file as a list of checked cells."""

import itertools
import math
import tomllib
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pydantic

from induction import commands, stamps, whole_numbers
from induction.names import known

COMMANDS = ("solve", "bound", "train")
MAX_CELLS = 100_000
_LISTS = {"p", "parents"}
"""Options that are numbers written as text. A file may give them as a number or a list."""


@dataclass(frozen=True)
class Cell:
    """One run of a sweep.

    Attributes:
        given: the keys that the file sets, with this cell's values.
        files: the contents of each input file, by key, so that workers need no shared disk.
    """

    command: str
    settings: Any
    given: dict[str, Any]
    files: dict[str, bytes]

    @cached_property
    def name(self) -> str:
        """Its folder's name, from all that decides its result: every setting, its input files and the code."""
        defaults = asdict(type(self.settings)())
        values = {
            key: defaults[key] if value == defaults[key] else value for key, value in asdict(self.settings).items()
        }
        values |= {key: (values[key].suffix.lower(), content) for key, content in self.files.items()}
        return f"{self.command}-{stamps.result(self.command, values)}"


def _cells(document: dict[str, Any], folder: Path) -> list[Cell]:
    if "command" not in [known("top-level key", key, ("command", "settings", "grid")) for key in document]:
        raise ValueError('It names no command; begin it with command = "solve", "bound" or "train".')
    command = known("command", document["command"], COMMANDS)
    kind = commands.get(command).Settings
    tables = [document.get(name, {}) for name in ("settings", "grid")]
    if not all(isinstance(table, dict) for table in tables):
        raise ValueError("settings and grid are tables; write them as [settings] and [grid].")
    keys = [field.name for field in fields(kind)]
    fixed, grid = ({known(f"{command} key", key, keys): value for key, value in table.items()} for table in tables)
    for key, values in grid.items():
        if key in fixed or not isinstance(values, list) or not values:
            raise ValueError(f"[grid] {key} must be a list of values, such as [2, 3], and not be in [settings] too.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
        raise ValueError(f"The grid has {count:,} cells; split it into sweeps of at most {MAX_CELLS:,}.")
    adapter, cells = pydantic.TypeAdapter(kind), []
    numbers = {field.name for field in fields(kind) if whole_numbers.takes_one(field.type)}
    contents: dict[Path, bytes] = {}
    for values in itertools.product(*grid.values()):
        given = {**dict(zip(grid, values, strict=True)), **fixed}
        given |= {key: whole_numbers.expanded(given[key]) for key in numbers & given.keys()}
        given |= {key: str(given[key]) for key in _LISTS & given.keys()}
        try:
            settings = adapter.validate_python(given)
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))} = {e['input']!r}: {e['msg']}" for e in error.errors())
            raise ValueError("; ".join(faults) + ".") from error
        paths = {key: folder / value for key, value in vars(settings).items() if isinstance(value, Path)}
        contents |= {path: path.read_bytes() for path in paths.values() if path not in contents}
        cells.append(Cell(command, settings, given, {key: contents[path] for key, path in paths.items()}))
    return cells


def read(path: Path) -> list[Cell]:
    """Every cell of the sweep in `path`. Paths inside it are relative to its folder."""
    try:
        return _cells(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except OSError as error:
        raise ValueError(f"Cannot read {error.filename} ({error.strerror}); check the path.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML ({error}); correct it, and save it as UTF-8.") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error

"""Measure speed and memory, against a dense autodiff baseline. Run it on an otherwise idle machine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from dynamics._support.progress import Progress
from induction import terminal
from induction.store import Record

Part = Literal["commands", "growth", "release", "tuned", "targets", "own", "general", "lengths"]


@dataclass(frozen=True)
class Settings:
    parts: Annotated[list[Part] | None, Argument(help="Tables to measure.", show_default="all")] = None
    seeds: Annotated[int, Option(min=2, help="Seeds behind each variance.")] = 16
    against: Annotated[str, Option(metavar="REVISION", help="The git revision that `release` times.")] = "fe5423f"


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    from induction.benchmarks import accuracy, command_line, growth, releases, scaling, tuned

    parts: dict[str, tuple[Callable[[Any], dict[str, Any]], Sequence[Any]]] = {
        # New processes come first, because a child's peak memory starts at its parent's.
        "commands": (command_line.measure, command_line.COMMANDS),
        "growth": (growth.measure, growth.JOBS),
        "release": (partial(releases.measure, revision=settings.against), releases.COMMANDS),
        "tuned": (tuned.measure, list(tuned.WORK)),
        "targets": (partial(accuracy.measure, seeds=settings.seeds), accuracy.TARGETS),
        "own": (partial(accuracy.measure, seeds=settings.seeds), accuracy.OWN_MODEL),
        "general": (partial(accuracy.measure, seeds=settings.seeds), accuracy.GENERAL),
        "lengths": (scaling.by_length, scaling.LENGTHS),
    }
    tables: dict[str, list[dict[str, Any]]] = {name: [] for name in parts if name in (settings.parts or parts)}
    for name, rows in tables.items():
        measure, cases = parts[name]
        for case in cases:
            progress(name, len(rows) / len(cases))
            rows.append(measure(case))
    return Record("benchmark", asdict(settings), tables)


def report(record: Record) -> Iterator[object]:
    for name, rows in record.summary.items():
        yield name
        yield terminal.table([key.replace("_", " ") for key in rows[0]], (list(row.values()) for row in rows))

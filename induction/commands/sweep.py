"""Run a grid of solve, bound or train runs from a TOML file. Running it again computes only what is missing."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dynamics._support.progress import Progress
from induction import checkpoints, files, store
from induction.store import Record


@dataclass(frozen=True)
class Settings:
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The command, its [settings] and the [grid].")]
    workers: Annotated[int | None, Option(min=1, help="Local processes.", show_default="one a core")] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler instead.")] = None


def _finished(folder: Path) -> bool:
    """Whether a run is stored in `folder`. A damaged one is refused now, not after the work."""
    files.clear_scratch(folder)
    return folder.exists() and bool(store.load(folder))


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    from induction.sweeps import grid, table, workers

    cells, folder = grid.read(settings.file), out / settings.file.stem
    files.prepare(folder)
    distinct = {cell.name: cell for cell in cells}
    missing = [cell for name, cell in distinct.items() if not _finished(folder / name)]
    failures = {}
    if missing:
        progress("cells", 0.0)
        if settings.scheduler is None:
            outcomes = workers.run_locally(missing, folder, settings.workers)
        else:
            outcomes = workers.run_on_cluster(missing, folder, settings.scheduler, progress)
        with closing(outcomes):
            for done, (cell, outcome) in enumerate(outcomes, start=1):
                if isinstance(outcome, str):
                    failures[cell.name] = outcome
                else:
                    with suppress(FileExistsError):  # another sweep has just stored the same result
                        store.save_as(outcome.record, folder / cell.name)
                    checkpoints.clear(outcome.opened)
                progress("cells", done / len(missing))
    summary = {
        "status": int(bool(failures)),
        "cells": len(distinct),
        "computed": len(missing) - len(failures),
        "reused": len(distinct) - len(missing),
        "failed": [
            {"cell": cell.given, "error": failures[name]} for name, cell in distinct.items() if name in failures
        ],
        "table": table.write(cells, failures, folder),
    }
    return Record("sweep", asdict(settings), summary)


def report(record: Record) -> Iterator[object]:
    summary = record.summary
    for failure in summary["failed"]:
        yield "Failed: " + ", ".join(f"{key} = {value}" for key, value in failure["cell"].items())
        yield f"  {failure['error']}"
    counts = f"{summary['computed']} computed, {summary['reused']} reused, {len(summary['failed'])} failed"
    yield f"{summary['cells']} cells: {counts}. Table: {summary['table']}"

"""Make the figures, each as PDF and PNG with its data beside it, or redraw stored runs. Repeat it to resume."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from dynamics._support.progress import Progress
from induction import drawing, stamps, store, studies, terminal
from induction.checkpoints import Checkpoints
from induction.names import known
from induction.options import Seed
from induction.store import Record

OUT = Path("figures")


@dataclass(frozen=True)
class Settings:
    names: Annotated[list[str] | None, Argument(help="Figures to make.", show_default="all")] = None
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Redraw the runs stored at or below DIR; compute nothing.")
    ] = None
    recompute: Annotated[bool, Option(help="Rerun the slow studies; do not read their shipped results.")] = False
    seed: Seed = 0
    list_names: Annotated[bool, Option("--list", help="Only list the figures.")] = False

    @property
    def stores(self) -> bool:
        return not self.list_names


def _wanted(names: list[str] | None, available: list[str]) -> list[str]:
    return [known("figure", name, available) for name in names or available]


Sources = dict[str, Callable[[], Record]]
"""For each record to draw, a name and a way to get it."""


def _stored(settings: Settings, source: Path) -> tuple[Sources, list[str]]:
    figures = {folder: store.load(folder).figures for folder in store.find(source)}
    if not (available := sorted({name for names in figures.values() for name in names})):
        raise ValueError(f"No run with figures is stored at or below {source}; give --from a run's folder.")
    wanted = _wanted(settings.names, available)
    needed = [folder for folder, names in figures.items() if set(wanted) & set(names)]
    return {
        stamps.result(str(folder), folder / store.MANIFEST): partial(store.load, folder) for folder in needed
    }, wanted


def _studies(settings: Settings, progress: Progress) -> tuple[Sources, list[str]]:
    by_figure = studies.by_figure()
    wanted = _wanted(settings.names, sorted(by_figure))
    needed = list(dict.fromkeys(by_figure[name] for name in wanted))

    def record(study: studies.Study) -> Record:
        def report_progress(_: str, fraction: float) -> None:
            progress(study.figures[0], (needed.index(study) + fraction) / len(needed))

        report_progress("", 0.0)
        return study.record(settings.seed, settings.recompute, report_progress)

    return {study.figures[0]: partial(record, study) for study in needed}, wanted


def _kept(name: str, source: Callable[[], Record], out: Path, finished: Checkpoints) -> tuple[Record, Path]:
    """A record with its folder under `out`: the one that a stopped command stored, or else a new one."""
    with suppress(KeyError, ValueError):
        folder = out / str(finished[name]["folder"])
        return store.load(folder), folder
    record = source()
    folder = store.save(record, out)
    finished[name] = {"folder": np.array(folder.name)}
    return record, folder


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    if settings.list_names:
        return Record("figures", asdict(settings), {"available": sorted(studies.by_figure())})
    sources, wanted = _studies(settings, progress) if settings.source is None else _stored(settings, settings.source)
    finished, files = Checkpoints(out, "figures", settings), []
    for name, source in sources.items():
        record, folder = _kept(name, source, out, finished)
        chosen = tuple(figure for figure in record.figures if figure in wanted)
        files += drawing.draw(replace(record, figures=chosen), folder)
    return Record("figures", asdict(settings), {"files": files})


def report(record: Record) -> Iterator[object]:
    if "available" in record.summary:
        yield "\n".join(record.summary["available"])
    else:
        yield terminal.table(("figure", "PNG, beside its PDF and data"), ((f.stem, f) for f in record.summary["files"]))

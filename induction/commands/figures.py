"""Make the figures, each as PDF and PNG with its data beside it, or redraw stored runs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dynamics._support.progress import Progress
from induction import drawing, store, studies, terminal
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
    recompute: Annotated[bool, Option(help="Rerun the higher-order study; do not read its shipped result.")] = False
    seed: Seed = 0
    list_names: Annotated[bool, Option("--list", help="Only list the figures.")] = False


def _wanted(names: list[str] | None, available: list[str]) -> list[str]:
    return [known("figure", name, available) for name in names or available]


def _records(settings: Settings, progress: Progress) -> Iterator[tuple[Record, list[str]]]:
    """Each record to draw, with the figures that were asked for."""
    if settings.source is not None:
        stored = [store.load(folder) for folder in store.find(settings.source)]
        if not (available := sorted({name for record in stored for name in record.figures})):
            raise ValueError(
                f"No run with figures is stored at or below {settings.source}; give --from a run's folder."
            )
        wanted = _wanted(settings.names, available)
        yield from ((record, wanted) for record in stored if set(wanted) & set(record.figures))
        return
    by_figure = studies.by_figure()
    wanted = _wanted(settings.names, sorted(by_figure))
    needed = list(dict.fromkeys(by_figure[name] for name in wanted))
    for index, study in enumerate(needed):

        def report_progress(_: str, fraction: float, task: str = study.figures[0], done: int = index) -> None:
            progress(task, (done + fraction) / len(needed))

        report_progress("", 0.0)
        yield study.record(settings.seed, settings.recompute, report_progress), wanted


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    if settings.list_names:
        return Record("figures", asdict(settings), {"available": sorted(studies.by_figure())})
    files = []
    for record, wanted in _records(settings, progress):
        chosen = tuple(name for name in record.figures if name in wanted)
        files += drawing.draw(replace(record, figures=chosen), store.save(record, out))
    return Record("figures", asdict(settings), {"files": files})


def report(record: Record) -> Iterator[object]:
    if "available" in record.summary:
        yield "\n".join(record.summary["available"])
    else:
        yield terminal.table(("figure", "PNG, beside its PDF and data"), ((f.stem, f) for f in record.summary["files"]))

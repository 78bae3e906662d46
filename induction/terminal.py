"""What the user sees: progress, tables and numbers with their errors."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar
from rich.table import Column, Table

from dynamics._support.progress import Progress


def console(stderr: bool = False) -> Console:
    """A console that prints text as it is: no markup, emoji or highlighting."""
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not plain.is_terminal:
        plain.width = 160
    return plain


@contextmanager
def progress() -> Iterator[Progress]:
    """A progress callback that writes to standard error: a bar on a terminal, else a line for each quarter."""
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Bar(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        row = bar.add_task("starting", total=1.0)
        printed: set[tuple[str, int]] = set()

        def update(task: str, fraction: float) -> None:
            if errors.is_terminal:
                bar.update(row, description=task, completed=min(fraction, 0.999))
            elif (mark := (task, int(4 * fraction))) not in printed:
                printed.add(mark)
                errors.print(f"{task}: {fraction:.0%}")

        yield update


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A plain table. Floats get four significant digits."""
    result = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        result.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    return result


def with_error(value: float, error: float) -> str:
    """`value ± error`, with the digits that the error supports."""
    if error == 0 or value == 0:
        return f"{value:.8g}" + (f" ± {error:.1e}" if error else "")
    digits = min(max(2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(error)), 2), 10)
    return f"{value:#.{digits}g} ± {error:.2g}"

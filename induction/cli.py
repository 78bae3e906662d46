"""The `induction` command: turns each module of `induction.commands` into a subcommand."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from induction import checkpoints, commands, drawing, files, store, terminal

BAD_INPUT = 2

Out = Annotated[Path, typer.Option(metavar="DIR", help="Each run is stored in a new folder under DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the table.")]


def _execute(command: ModuleType, settings: Any, out: Path, as_json: bool) -> int:
    """Run, store, draw and report. Returns the exit status."""
    files.prepare(out)
    with terminal.progress() as progress, checkpoints.collecting() as opened:
        record = command.run(settings, out, progress)
        folder = store.save(record, out)
        checkpoints.clear(opened)
        figures = drawing.draw(record, folder)
    if as_json:
        print(json.dumps(store.plain({**record.summary, "run": folder}), allow_nan=False))
    else:
        console = terminal.console()
        for item in command.report(record):
            console.print(item, soft_wrap=isinstance(item, str))
        notes = terminal.console(stderr=True)
        notes.print(f"Stored in {folder}")
        for figure in figures:
            notes.print(f"Figure: {figure}")
    return int(record.summary.get("status", 0))


def _subcommand(command: ModuleType) -> Callable[..., None]:
    """A function whose signature, which Typer reads, is the command's settings plus --out and --json."""

    def call(out: Path, as_json: bool, **options: Any) -> None:
        try:
            status = _execute(command, command.Settings(**options), out, as_json)
        except (ValueError, OSError, MemoryError) as error:
            terminal.console(stderr=True).print(f"Error: {error}")
            status = BAD_INPUT
        raise typer.Exit(status)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *(parameter.replace(kind=keyword) for parameter in inspect.signature(command.Settings).parameters.values()),
        inspect.Parameter("out", keyword, annotation=Out, default=getattr(command, "OUT", Path("runs"))),
        inspect.Parameter("as_json", keyword, annotation=Json, default=False),
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def application() -> typer.Typer:
    """The Typer application."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(help="How a transformer learns an induction head.")(lambda: None)
    for name in commands.NAMES:
        command = commands.get(name)
        app.command(name, help=command.__doc__)(_subcommand(command))
    return app


def main() -> None:
    """The entry point."""
    application()()

"""The `induction` command: turns each module of `induction.commands` into a subcommand."""

import inspect
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer
from pydantic import BeforeValidator

from induction import checkpoints, commands, drawing, files, store, terminal, whole_numbers

BAD_INPUT, INTERRUPTED = 2, 130

Out = Annotated[Path, typer.Option(metavar="DIR", help="Each run is stored in a new folder under DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of the table.")]


def _execute(command: ModuleType, settings: Any, out: Path, as_json: bool) -> int:
    """Run, store, draw and report. Returns the exit status."""
    stores, where, notes = getattr(settings, "stores", True), {}, []
    if stores:
        files.prepare(out)
    with terminal.progress() as progress:
        record, opened = commands.compute(command, settings, out, progress)
        if stores:
            where["run"] = folder = store.save(record, out)
            checkpoints.clear(opened)
            notes = [f"Stored in {folder}", *(f"Figure: {figure}" for figure in drawing.draw(record, folder))]
    if as_json:
        print(json.dumps(store.plain({**record.summary, **where}), allow_nan=False))
    else:
        console = terminal.console()
        for item in command.report(record):
            console.print(item, soft_wrap=isinstance(item, str))
        for note in notes:
            terminal.console(stderr=True).print(note)
    return int(record.summary.get("status", 0))


def _option(field: inspect.Parameter) -> inspect.Parameter:
    """A field of a command's settings as an option. One that takes a number takes every spelling of a whole one."""
    if whole_numbers.takes_one(field.annotation):
        field = field.replace(annotation=Annotated[field.annotation, BeforeValidator(whole_numbers.expanded)])
    return field.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _subcommand(command: ModuleType) -> Callable[..., None]:
    """A function whose signature, which Typer reads, is the command's settings plus --out and --json."""

    def call(out: Path, as_json: bool, **options: Any) -> None:
        try:
            status = _execute(command, command.Settings(**options), out, as_json)
        except (ValueError, OSError, MemoryError) as error:
            terminal.console(stderr=True).print(f"Error: {error}")
            status = BAD_INPUT
        except KeyboardInterrupt:
            terminal.console(stderr=True).print("Interrupted. The same command goes on from what was finished.")
            status = INTERRUPTED
        raise typer.Exit(status)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        *map(_option, inspect.signature(command.Settings).parameters.values()),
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
    """The entry point. Its output is UTF-8, since no older encoding has all the symbols."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    application()()

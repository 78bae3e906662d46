"""Every Python example in the docs runs, and every command line in them parses."""

import importlib
import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from induction import cli, commands
from induction.sweeps import grid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = ["dynamics", "dynamics.models", "dynamics.transformer", "theory", "paper_figs", "induction"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    assert len(names) > 1


@pytest.mark.parametrize("script", sorted((ROOT / "experiments").glob("*.py")), ids=lambda script: script.name)
def test_example_scripts_run(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "--quick"])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or list(tmp_path.iterdir())


def test_every_public_name_is_listed_and_has_a_docstring():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    for package in map(importlib.import_module, PUBLIC):
        assert set(package.__all__) <= listed
        public = {name: getattr(package, name) for name in package.__all__}
        assert [name for name, value in public.items() if callable(value) and not inspect.getdoc(value)] == []


def test_command_lines_parse(induction, monkeypatch):
    parsed = []
    monkeypatch.setattr(cli, "_execute", lambda command, *_: parsed.append(command.__name__.split(".")[-1]) or 0)
    for page in PAGES:
        for line in re.findall(r"^induction ([^#>|&\n]*)", "".join(blocks(page, "sh")), re.MULTILINE):
            induction(*shlex.split(line.replace("--json", "")))
    assert set(parsed) == set(commands.NAMES)


def test_the_example_sweep_is_the_grid_of_the_bound():
    cells = grid.read(ROOT / "experiments" / "bound_grid.toml")
    assert len({(cell.settings.gamma, cell.settings.states) for cell in cells}) == len(cells) == 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

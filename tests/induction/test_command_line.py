"""What every command shares, and what other people's machines do to it."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import paper_figs
from induction import cli, commands, store, studies


@pytest.mark.parametrize(("word", "number"), [("1e4", 10**4), ("10_000", 10**4), ("2^20", 2**20), ("2**20", 2**20)])
def test_whole_numbers_have_many_spellings(induction, monkeypatch, word, number):
    given = []
    monkeypatch.setattr(cli, "_execute", lambda command, settings, *_: given.append(settings) or 0)
    for name in commands.NAMES:
        fields = inspect.signature(commands.get(name).Settings).parameters.values()
        whole = [f.name for f in fields if f.name == "length" or f.annotation.__origin__ in (int, int | None)]
        induction(name, *["x.toml"] * (name == "sweep"), *(f"--{key.replace('_', '-')}={word}" for key in whole))
        assert {getattr(given[-1], key) for key in whole} == {number}


@pytest.mark.parametrize("word", ["1.5", "1e-2", "2^-1", "9^999999999", "-1e1", "ten"])
def test_other_words_are_refused(induction, word):
    assert "--seed" in induction("solve", f"--seed={word}", status=2).stderr


def test_listing_the_figures_writes_nothing(induction):
    assert "plateau" in induction("figures --list").stdout.split()
    assert "plateau" in induction("figures --list --json").summary["available"]
    assert not list(Path().iterdir())


def test_interrupted_figures_go_on_from_the_finished_studies(induction, monkeypatch):
    computed, drawn = [], []

    def study(name):
        def compute(seed, progress):
            computed.append(name)
            if computed == ["first", "second"]:
                raise KeyboardInterrupt
            return store.Record(name, {}, {}, {}, (name,))

        return studies.Study((name,), compute, None)

    monkeypatch.setattr(studies, "by_figure", lambda: {name: study(name) for name in ("first", "second")})
    monkeypatch.setattr(paper_figs, "render", lambda name, _: drawn.append(name) or {"png": b"", "pdf": b""})
    induction("figures", status=130)
    files = induction("figures --json").summary["files"]
    assert (computed, drawn) == (["first", "second", "second"], ["first", "second"])
    assert [Path(file).parent.name for file in files] == ["first-001", "second-001"]
    assert not Path("figures/checkpoints").exists()


def python(*arguments, cwd, **variables):
    return subprocess.check_output([sys.executable, *arguments], cwd=cwd, env=os.environ | variables).decode()


def test_output_survives_an_encoding_without_greek(tmp_path):
    assert "γ" in python("-m", "induction", "solve", "--help", cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert "∂" in python("-m", "induction", "derive", "gradients", cwd=tmp_path, PYTHONIOENCODING="cp1252")


@pytest.mark.parametrize("files", [("config.py",), ("config.py", "__init__.py")])
def test_a_project_keeps_its_own_experiments_folder(tmp_path, files):
    (tmp_path / "experiments").mkdir()
    for name in files:
        (tmp_path / "experiments" / name).write_text("OWNER = 'user'")
    script = "from induction import cli; cli.application(); from experiments.config import OWNER; print(OWNER)"
    assert python("-c", script, cwd=tmp_path).split() == ["user"]

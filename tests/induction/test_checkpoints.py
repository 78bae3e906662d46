import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from induction import stamps, store
from induction.checkpoints import Checkpoints
from induction.commands import derive


def test_entries_read_back_and_a_damaged_one_is_missing(tmp_path):
    kept = Checkpoints(tmp_path, "bound", {"seed": 0})
    kept["T = 16/a"], kept["32"] = {"p": np.arange(3.0)}, {"kl": 0.5}
    again = Checkpoints(tmp_path, "bound", {"seed": 0})
    assert (sorted(again), again["T = 16/a"]["p"].tolist()) == (["32", "T = 16/a"], [0, 1, 2])
    whole = (kept.folder / "32.npz").read_bytes()
    for damaged in (b"", whole[:-9], whole[:60] + bytes(20) + whole[80:]):
        (kept.folder / "32.npz").write_bytes(damaged)
        assert (again.get("32"), len(again)) == (None, 1)
    again.clear()
    assert not list(tmp_path.iterdir())


def test_the_folder_follows_the_settings_and_the_content_of_files(tmp_path):
    def folder(kind="bound", name="a.csv", content="1", seed=0):
        (tmp_path / name).write_text(content)
        return Checkpoints(tmp_path, kind, {"kernels": tmp_path / name, "seed": seed}).folder

    assert folder() == folder(name="moved.csv")
    assert len({folder(), folder("solve"), folder(content="2"), folder(seed=1)}) == 4


def test_a_changed_default_changes_every_name(tmp_path):
    root = Path(stamps.__file__).parents[1]
    for package in ("dynamics", "theory", "induction"):
        shutil.copytree(root / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__", "results"))

    def name():
        script = "from induction import stamps; print(stamps.result('solve', {}))"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip()

    assert name() == stamps.result("solve", {})
    with (tmp_path / "induction" / "stock.py").open("a") as file:
        file.write("GAMMA = 0.2\n")
    assert name() != stamps.result("solve", {})


def test_the_command_line_clears_them_only_once_the_run_is_stored(induction, monkeypatch):
    found = []

    def run(settings, out, progress):
        kept = Checkpoints(out, "derive", settings)
        found.append(list(kept))
        kept["part"] = {"value": 1}
        return store.Record("derive", {}, {"document": object() if len(found) == 1 else ""})

    monkeypatch.setattr(derive, "run", run)
    with pytest.raises(TypeError):
        induction("derive")
    induction("derive")
    assert found == [[], ["part"]]
    assert [path.name for path in Path("runs").iterdir()] == ["derive-001"]

import json
import math
from pathlib import Path

import numpy as np
import pytest

from induction import load, store

RECORD = store.Record("solve", {"length": math.inf, "name": "γ $x$"}, {"kl": np.float64(0.1)}, {"p": np.arange(3.0)})
FORMAT_ONE = Path(__file__).parent / "format-1"


def test_a_run_reads_back_and_never_replaces_another(tmp_path):
    first, second = store.save(RECORD, tmp_path), store.save(RECORD, tmp_path)
    assert first != second
    loaded = load(first)
    assert (loaded.settings, loaded.summary) == ({"length": "inf", "name": "γ $x$"}, {"kl": 0.1})
    assert loaded.arrays["p"].tolist() == [0, 1, 2]
    with pytest.raises(FileExistsError):
        store.save_as(store.Record("other", {}, {}), first)
    assert load(first).kind == "solve"


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(TypeError):
        store.save(store.Record("solve", {"bad": object()}, {}), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_damaged_or_newer_run_is_refused(tmp_path):
    folder = store.save(RECORD, tmp_path)
    (folder / store.ARRAYS).write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="intact"):
        store.load(folder)
    (folder / store.MANIFEST).write_text(json.dumps({"format_version": store.FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="newer"):
        store.load(folder)


def test_runs_in_the_first_format_open_and_redraw(induction):
    assert sorted(store.load(folder).kind for folder in store.find(FORMAT_ONE)) == ["bound", "solve"]
    files = induction("figures", "--from", FORMAT_ONE, "--json").summary["files"]
    assert sorted(Path(file).name for file in files) == ["bound.png", "training.png"]

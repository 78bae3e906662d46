import runpy
from pathlib import Path

import numba
import pytest

SOURCE = "from dynamics._support.compiling import compiled\n@compiled\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes a compiled function anew, as a new process would. Its cache is in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "loop.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "loop.py"), run_name=__name__)["double"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(fresh, tmp_path, suffix):
    fresh()(1)
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
    assert fresh()(2) == 4
    mended = fresh()
    assert (mended(3), sum(mended.stats.cache_hits.values())) == (6, 1)


def test_no_writable_folder_is_needed(fresh, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even root
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert fresh()(2) == 4
    assert not list(Path(tmp_path).rglob("*.nbi"))

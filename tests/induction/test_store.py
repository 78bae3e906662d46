import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optax
import pytest

import dynamics
import paper_figs
from dynamics.objective import Surface
from dynamics.solvers import journal
from induction import drawing, load, save, store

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
    assert sorted(store.load(folder).kind for folder in store.find(FORMAT_ONE)) == ["bound", "solve", "solve"]
    files = induction("figures", "--from", FORMAT_ONE, "--json").summary["files"]
    assert sorted(Path(file).name for file in files) == ["bound.png", "training.png", "training.png"]


def same(first, second):
    names = "loss", "excess", "kl", "outcome", "learnt", "engine", "method", "stages", "seed", "kind"
    assert type(first) is type(second)
    assert [getattr(first, name) for name in names] == [getattr(second, name) for name in names]
    assert first.to_frame().equals(second.to_frame())
    np.testing.assert_equal(vars(first.stderr), vars(second.stderr))
    assert store.plain(first.settings) == second.settings


def test_a_saved_run_loads_as_the_same_object(tmp_path):
    prior = dynamics.FinitePrior([[[1, 3], [3, 1]], [[4, 1], [1, 1]]], [1, 2], labels=["=x", "$y"])
    run = dynamics.solve(dynamics.Problem(prior, math.inf, "chain"), "flow", window=2, seed=3, points=8)
    loaded = load(save(run, tmp_path / "deep" / "run"))
    same(run, loaded)
    assert (loaded.a, loaded.half_time, loaded.evaluate().kl) == (
        run.a,
        run.half_time,
        pytest.approx(run.kl, abs=1e-14),
    )
    assert (loaded.problem.prior.labels, loaded.problem.query) == (prior.labels, "chain")
    assert loaded.predict([0, 1, 0]).tolist() == run.predict([0, 1, 0]).tolist()
    assert len(repr(loaded)) < 120
    same(loaded, load(save(loaded, tmp_path / "copy")))
    with pytest.raises(ValueError, match="new folder"):
        save(run, tmp_path / "copy")


class Scalars(NamedTuple):
    match: float
    by_token: np.ndarray


@pytest.mark.parametrize("start", [Scalars(0.0, np.zeros(2)), [0.0, np.zeros(2)]], ids=["own class", "list"])
def test_a_run_of_a_users_model_is_stored_without_its_code(start, induction, monkeypatch):
    model = dynamics.WindowModel(
        lambda params, window, query: params[0] * (window[1] == query[0]) + params[1][window[0]], 1
    )
    objective = dynamics.Objective(dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), math.inf), model)
    run = dynamics.descend(objective, start, dynamics.Stage(time=5), points=4)
    bare = load(save(run, "mine"))
    same(run, bare)
    np.testing.assert_equal(bare.params, run.params._asdict() if isinstance(start, Scalars) else run.params)
    with pytest.raises(ValueError, match="objective="):
        bare.evaluate()
    whole = load("mine", objective, like=start)
    assert (type(whole.params), whole.evaluate().kl) == (type(start), run.kl)
    assert [axes.get_ylabel() for axes in paper_figs.figure("training", bare).axes] == ["kl", "value"]


def test_seeds_from_the_command_line_load_as_an_ensemble(induction):
    Path("k.json").write_text("[[0.2, 0.8], [0.7, 0.3]]")
    options = "--length 6 --optimizer adam --batch 4 --target token --joint --steps1 30 --step-size1 0.1"
    result = induction(f"solve --kernels k.json --seed 2 --seeds 3 {options}")
    assert "batches of 4, token targets" in result.stdout
    runs = load("runs/ensemble-001")
    stage = dynamics.Stage(optimizer=optax.adam(0.1), steps=30, batch=4, target="token")
    alone = dynamics.solve(runs[1].problem, joint=True, stage1=stage, seed=3, points=4)
    assert ([run.seed for run in runs], runs[1].a) == ([2, 3, 4], pytest.approx(alone.a, abs=1e-12))
    same(alone, load(save(alone, "alone")))
    assert runs.median.kl[-1] == pytest.approx(runs.summary["kl"]["median"])


def test_an_interrupted_solve_goes_on_to_the_same_result(induction, monkeypatch):
    Path("k.json").write_text("[[0.2, 0.8], [0.7, 0.3]]")
    command, read, reads = (
        "solve --kernels k.json --length 6 --joint --steps1 60 --step-size1 5 --json",
        Surface.read,
        [],
    )

    def stopping_once(*arguments):
        reads.append(None)
        if len(reads) == 100:
            raise KeyboardInterrupt
        return read(*arguments)

    monkeypatch.setattr(journal, "INTERVAL", 0.0)
    monkeypatch.setattr(drawing, "draw", lambda *_: [])
    monkeypatch.setattr(Surface, "read", stopping_once)
    induction(command.removesuffix(" --json"), status=130)
    resumed, after = induction(command).summary, len(reads)
    assert induction(command).summary | {"run": ""} == resumed | {"run": ""}
    assert after - 100 < len(reads) - after - 95


def test_runs_of_the_first_release_load_as_runs():
    staged, joint = load(FORMAT_ONE / "solve-001"), load(FORMAT_ONE / "solve-002")
    assert (staged.summary["outcome"], staged.outcome, joint.outcome) == ("finished", "converged", "unfinished")
    assert isinstance(staged, dynamics.Run)
    assert staged.evaluate().kl == pytest.approx(staged.kl, abs=1e-12)
    assert np.interp(
        staged.half_time, staged.history.of_stage(1).time, staged.history.of_stage(1).attention[:, 1]
    ) == pytest.approx(0.5)
    assert (joint.history.p.shape[1], len(joint.attention), joint.problem.prior) == (
        16,
        25,
        dynamics.RegularPrior(2, 0.3),
    )
    assert joint.data["history_kl"].tolist() == joint.to_frame().kl.tolist()
    assert (joint.settings["time1"], joint.stages[0].time, joint.figures) == (300, 300, ("training",))

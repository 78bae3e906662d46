from pathlib import Path

import pytest

import induction as application
from induction import drawing
from induction.commands import solve
from induction.sweeps import grid

KERNELS = "[[[0.8, 0.2], [0.2, 0.8]], [[0.15, 0.85], [0.85, 0.15]], [[0.7, 0.3], [0.3, 0.7]]]"


@pytest.mark.parametrize(
    ("model", "options", "learnt"),
    [
        ("makkuva", "--p 0.9 --q 0.9", "Δ = -4.394"),
        ("nichani", "--kernels k.json --parents -1,0,0,1", "3 of 3 parents"),
        ("edelman", "--length 3", "on lag 1"),
        ("chen", "--kernels k.json --length inf --window 2", "on the heads {1}"),
    ],
)
def test_each_model_is_trained_stored_and_drawn(induction, monkeypatch, model, options, learnt):
    Path("k.json").write_text(KERNELS)
    drawn = []
    monkeypatch.setattr(drawing, "draw", lambda record, _: drawn.append(drawing.paper_figs.figure(model, record)) or [])
    printed = induction(f"solve --model {model} {options}").stdout
    run = application.load("runs/solve-001")
    assert "Outcome: converged" in printed
    assert learnt in run.learnt
    assert run.learnt in printed
    assert (run.settings["model"], run.figures[1]) == (model, model)
    assert drawn[0].axes[0].lines


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--heads 2", "ekbote model does not use --heads"),
        ("--model makkuva --length 256 --start uniform", "does not use --length, --start"),
        ("--model makkuva --p 0.1,0.2", "p is '0.1,0.2'"),
        ("--model edelman --gamma 0.3", "does not use --gamma"),
        ("--model edelman --loss margin --method flow", "--steps1 or --time1"),
        ("--model nichani --steps3 5", "does not use --steps3"),
        ("--model nichani --parents -1,0 --length 9", "contradicts"),
        ("--model nichani --parents tree", "--parents is 'tree'"),
        ("--model chen --two-stage", "does not use --joint"),
    ],
)
def test_an_option_that_a_model_has_no_use_for_is_refused_by_name(induction, options, words):
    assert words in induction(f"solve {options}", status=2).stderr


def test_a_sweep_takes_a_model_and_numbers_for_its_lists(tmp_path):
    def cells(text):
        (tmp_path / "sweep.toml").write_text(f'command = "solve"\n[grid]\n{text}')
        return grid.read(tmp_path / "sweep.toml")

    basins = cells('model = ["makkuva"]\np = [0.9]\nq = [0.9]\nw = [-1, 1]')
    summaries = [solve.run(cell.settings, tmp_path, lambda *_: None).summary for cell in basins]
    assert [summary["outcome"] for summary in summaries] == ["converged", "stuck"]
    graphs = cells('model = ["nichani"]\nparents = [[-1, 0], "chain"]')
    assert [cell.settings.parents for cell in graphs] == ["[-1, 0]", "chain"]

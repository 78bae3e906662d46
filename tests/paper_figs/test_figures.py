import io
from functools import partial
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import dynamics
import paper_figs
from induction import stock, store, studies
from induction.studies import (
    bound_grid,
    circuits,
    collapse,
    gradients,
    higher_order,
    lookup,
    plateau,
    separation,
    solvers,
)

FLIP = dynamics.FinitePrior([[0.2, 0.8], [0.7, 0.3]])


@pytest.fixture(autouse=True)
def small_studies(monkeypatch):
    monkeypatch.setattr(bound_grid, "STATES", (2,))
    monkeypatch.setattr(bound_grid, "GAMMAS", (0.05, 0.3))
    monkeypatch.setitem(bound_grid._SHARED, "factor", 32)
    monkeypatch.setattr(circuits, "_ORDERS", (1, 2))
    monkeypatch.setattr(circuits, "_BITS_ORDERS", (1, 2, 3))
    monkeypatch.setattr(circuits, "_BITS_LENGTHS", (16, 32))
    monkeypatch.setattr(lookup, "_DICTIONARIES", 16)
    monkeypatch.setattr(separation, "_LENGTHS", (8, 512))
    monkeypatch.setattr(gradients, "_SAMPLE_COUNTS", (64, 256))
    monkeypatch.setattr(plateau, "_LENGTHS", (100, 1000))
    monkeypatch.setattr(collapse, "_LENGTHS", (100, 1000))
    monkeypatch.setattr(solvers, "_SEEDS", 3)
    monkeypatch.setattr(solvers, "_POINTS", 8)
    monkeypatch.setattr(solvers, "_STEPS", {"stage1": (100.0, 40), "stage2": (1.0, 30)})
    monkeypatch.setattr(solvers, "_BATCH", 1024)


def made(induction, *names):
    """The data of one study's figures, made by the command, which must be fit for print."""
    for _, png in zip(names, map(Path, induction("figures --json", *names).summary["files"]), strict=True):
        pdf = png.with_suffix(".pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    return store.load(png.parent).data


def test_the_grid_tells_vacuous_from_holds(induction):
    assert made(induction, "bound-grid")["verdicts"] == [["vacuous", "holds"]]


def test_the_three_solvers_end_together(induction, monkeypatch):
    monkeypatch.setattr(stock, "problem", lambda _: dynamics.Problem(FLIP, 6))
    data = made(induction, "solvers")
    assert [data[name]["a"] for name in ("gd", "sgd")] == pytest.approx([data["flow"]["a"]] * 2, rel=0.05)


def test_trained_attention_looks_one_step_back_and_then_at_matches(induction):
    data = made(induction, "attention")
    first, second = data["maps"][-1]
    assert np.diagonal(first, -1).min() > 0.99
    assert second[-1, 1:] @ (data["tokens"][:-1] == data["tokens"][-1]) > 0.8


def test_the_reported_error_is_the_measured_one(induction):
    data = made(induction, "gradients")
    assert data["measured_error"] == pytest.approx(data["reported_error"], rel=4 / np.sqrt(2 * data["seeds"]))


def test_the_field_points_to_lag_one_and_larger_a(induction):
    data = made(induction, "phase_portrait")
    assert (data["velocity"][:, 1:4, 8:] > 0).all()


def test_the_plateau_nears_its_prediction(induction):
    data = made(induction, "plateau")
    short, long = np.divide(data["measured"], data["predicted"])
    assert 1 < long < short < 2.1


def test_the_constructions_error_falls_with_temperature_and_bits(induction):
    data = made(induction, *circuits.FIGURES)
    for errors in (data["error_by_temperature"], data["error_by_bits"]):
        assert (errors[..., -1] < 1 / data["length"]).all()
        assert (errors[..., 0] > 1 / data["length"]).any()


def test_random_dictionaries_need_less_temperature_than_the_hardest(induction):
    assert all(row["sampled"] <= row["worst_case"] for row in made(induction, *lookup.FIGURES)["widths"])


def test_two_layers_end_below_the_bound_for_one(induction):
    data = made(induction, "layer_separation")
    assert (data["width"] + 1) * data["bits"][-1] < data["lengths"][-1] / 2


@pytest.mark.parametrize("name", higher_order.FIGURES)
def test_higher_order_figures_draw_from_the_shipped_result(induction, name):
    assert len(made(induction, name)["cases"]) == len(higher_order.ORDERS) * len(higher_order.STATES)


def test_the_shipped_higher_order_result_is_what_the_code_computes(monkeypatch):
    for name, value in {"ORDERS": (2,), "STATES": (2,), "KERNELS": higher_order.KERNELS[:1], "TILTS": (1.6,)}.items():
        monkeypatch.setattr(higher_order, name, value)
    (fresh,) = higher_order.compute(0, lambda *_: None).data["cases"]
    shipped = store.load(higher_order.SHIPPED).summary["cases"][0]
    assert fresh["draws"][0]["weights"] == pytest.approx(shipped["draws"][0]["weights"], abs=1e-3)
    assert fresh["winners"] == shipped["winners"][-1:]


def test_every_study_names_figures_that_exist():
    modules = {path.stem for path in Path(paper_figs.__file__).parent.glob("*.py")}
    assert set(studies.by_figure()) <= modules


def test_drawing_leaves_matplotlibs_settings_alone():
    before = dict(mpl.rcParams)
    paper_figs.render("plateau", {"lengths": [10, 100], "measured": [2, 20], "predicted": [1, 10]})
    assert dict(mpl.rcParams) == before


def test_the_plateaus_collapse_towards_a_hyperbola(monkeypatch):
    monkeypatch.setattr(stock, "problem", partial(dynamics.Problem, FLIP))
    growth = paper_figs.figure("collapse", collapse.compute(0, lambda *_: None)).axes[2]
    short, long, hyperbola = (np.interp(0.5, *line.get_data()) for line in growth.lines)
    assert 0 < short < long < hyperbola == 0.5


@pytest.fixture(scope="module")
def runs():
    return [dynamics.solve(dynamics.Problem(FLIP, length), "flow", window=2, points=16) for length in (6, 8)]


def test_runs_draw_onto_the_callers_axes(runs):
    axes = Figure().subplots()
    assert paper_figs.plot(runs, axes, "attention_1", stage=1, linewidth=3) is axes
    assert [line.get_label() for line in axes.lines] == ["T = 6", "T = 8"]
    assert axes.lines[1].get_ydata().tolist() == runs[1].history.of_stage(1).attention[1:, 1].tolist()
    named = paper_figs.plot({r"$\bad{$": runs[0]})
    named.figure.savefig(io.BytesIO())
    assert len(named.lines) == 2
    for wrong, cause in (
        ({"y": "attention_3"}, "no column"),
        ({"stage": 3}, "count from 1"),
        ({"labels": "a"}, "labels"),
    ):
        with pytest.raises(ValueError, match=cause):
            paper_figs.plot(runs, axes, **wrong)


def test_a_figure_of_a_run_has_no_constant_panel_and_saves_with_truetype(runs):
    figure = paper_figs.figure("training", runs[0])
    assert figure.get_suptitle() == "S = 2, T = 6, 1 kernel"
    assert all(np.ptp(axes.lines[0].get_ydata()) > 0 for axes in figure.axes)
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert (b"/FontFile2" in pdf.getvalue(), b"/Type3" in pdf.getvalue(), mpl.rcParams["pdf.fonttype"]) == (
        True,
        False,
        3,
    )

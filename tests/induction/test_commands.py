import json
import math
from pathlib import Path

import numpy as np
import pytest

import dynamics
from induction import load

PAIR = [[[0.8, 0.2], [0.2, 0.8]], [[0.2, 0.8], [0.8, 0.2]]]


def test_the_default_solve_learns_an_induction_head(induction):
    summary = induction("solve", "--json").summary
    assert len(summary["attention"]) == 257
    assert summary["attention"][1] > 0.99
    assert summary["kl"] == pytest.approx(summary["excess"] + math.log1p(3 / 257))
    record = load(summary["run"])
    whole = dynamics.gradient(dynamics.Problem(dynamics.RegularPrior(3, 0.3)), record.arrays["p"], summary["a"], True)
    assert abs(whole.kl - summary["kl"]) < 4 * math.hypot(whole.stderr.kl, summary["stderr"]["kl"])
    stage, time, kl, error = record.arrays["monte_carlo"].T
    second = record.arrays["history_stage"] == 2
    curve, spread = (
        np.interp(time[stage == 2], record.arrays["history_time"][second], record.arrays[name][second])
        for name in ("history_kl", "history_kl_stderr")
    )
    assert (abs(kl[stage == 2] - curve) < 4 * np.hypot(error[stage == 2], spread)).all()
    assert set(stage) == {1, 2}
    assert (Path(summary["run"]) / "training.png").read_bytes().startswith(b"\x89PNG")


def test_order_two_converges_at_infinite_length(induction):
    summary = induction("solve --order 2 --states 2 --prior dirichlet --length inf --window 3 --json").summary
    assert (summary["outcome"], len(summary["attention"])) == ("converged", 4)
    assert summary["kl"] < 1e-3


def test_kernel_files_read_alike_however_they_were_saved(induction):
    np.save("plain.npy", np.float32(PAIR))
    Path("[red]a $b$.JSON").write_text(json.dumps(PAIR, indent=3), encoding="utf-8-sig", newline="\r\n")
    results = [induction("gradient --engine enumerate --json --kernels", name) for name in sorted(Path().glob("*.*"))]
    losses = [result.summary["engines"]["enumerate"]["loss"] for result in results]
    expected = dynamics.gradient(dynamics.Problem(dynamics.FinitePrior(PAIR), 8), [0, 2, 0], 0.5).loss
    assert losses == pytest.approx([expected] * 2, rel=1e-7)


def test_gradient_sets_the_engines_side_by_side(induction):
    summary = induction("gradient", "--states", 2, "--length", 40, "--json").summary
    assert (list(summary["engines"]), list(summary["refused"])) == (
        ["transfer", "expansion", "linear", "monte-carlo"],
        ["enumerate"],
    )
    assert abs(summary["engines"]["monte-carlo"]["z"]["grad_a"]) < 4
    assert "linear (approximate)" in induction("gradient", "--states", 2).stdout


def test_solve_reports_a_skipped_stage_and_keeps_text_as_text(induction):
    Path("k.json").write_text(json.dumps(PAIR))
    result = induction("solve", "--kernels", "k.json", "--length", 20, "--steps2", 0, "--out", "[bold]:smile:")
    assert "Outcome: unfinished" in result.stdout
    assert "a = 0.05." in result.stdout
    assert "[bold]:smile:" in result.stderr


@pytest.mark.parametrize(("c", "status", "verdict"), [(1, 0, "holds"), (6, 1, "violated"), (0.05, 3, "vacuous")])
def test_the_bounds_verdict_is_its_exit_status(induction, c, status, verdict):
    Path("k.json").write_text(json.dumps(PAIR))
    summary = induction(f"bound --kernels k.json --window 3 --factor 16 --c {c} --json", status=status).summary
    assert (summary["verdict"], summary["gamma"]) == (verdict, pytest.approx(0.4))
    assert summary["lengths"] == [16, 256, 4096, 65536, 1048576]
    assert summary["controls"]["untrained"] == ("vacuous" if verdict == "vacuous" else "violated")


def test_the_bound_makes_no_claim_outside_its_assumptions(induction):
    Path("k.json").write_text(json.dumps(PAIR[0]))
    output = induction("bound --kernels k.json --length 8192 --factor 8 --window 2").stdout
    assert "constant mean" in output
    assert "Exponent" in output
    assert not any(word in output for word in ("holds", "violated", "vacuous"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve --states 2 --gamma 0.9", "lower gamma"),
        ("solve --length inf", "give a window"),
        ("solve --length 1e12", "length"),
        ("solve --length nan", "length"),
        ("solve --states 100000", "states"),
        ("solve --engine enumerate", "use transfer"),
        ("solve --kernels missing.npy", "Cannot read missing.npy"),
        ("solve --kernels broken.json", "line 1"),
        ("solve --kernels pair.json --states 3", "contradicts"),
        ("solve --prior dirichlet --gamma 0.2", "does not use --gamma"),
        ("solve --kernels pair.json --step-size2 1e14", "diverged"),
        ("solve --out pair.json", "writable"),
        ("gradient --p 1,x", "commas"),
        ("gradient --engine linear --norm", "without the norm"),
        ("bound --length 32", "takes 4"),
        ("bound --c -1", "above 0"),
        ("figures plateu", "nearest is 'plateau'"),
        ("figures --from nowhere", "No run"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_stored(induction, arguments, message):
    Path("broken.json").write_text("[[0.5, 0.5]")
    Path("pair.json").write_text(json.dumps(PAIR))
    result = induction(arguments, "--json", status=2)
    assert message in result.stderr
    assert not result.stdout
    assert not list(Path().rglob("run.json"))


def test_a_wrong_engine_is_refused_with_the_list_of_them(induction):
    assert ", ".join(dynamics.ENGINES) in induction("solve --engine exact", status=2).stderr

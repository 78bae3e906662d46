import math

import numpy as np
import pytest
from scipy import stats

import dynamics
from induction.benchmarks import accuracy, baseline, command_line, scaling


@pytest.mark.parametrize(("norm", "of", "tuned"), [(False, "p", False), (True, "pa", True)])
def test_the_baseline_estimates_the_same_gradient_with_the_stated_variance(norm, of, tuned):
    problem, p, seeds, batch = dynamics.Problem(dynamics.RegularPrior(2, 0.3), 8), np.linspace(1, 0, 9), 100, 64
    values = np.array([baseline.gradient(problem, p, 2.0, norm, of, batch, seed, tuned) for seed in range(seeds)])
    truth = dynamics.gradient(problem, p, 2.0, norm, "enumerate")
    error = np.hypot(values.std(axis=0) / math.sqrt(seeds), baseline.flat(truth.stderr, of))
    assert (abs(values.mean(axis=0) - baseline.flat(truth, of)) < 4 * error).all()
    stated = baseline.variance(problem, p, 2.0, norm, of, 1000) / batch
    assert values.var(axis=0, ddof=1).sum() == pytest.approx(stated, rel=4 * math.sqrt(2 / seeds))


def test_the_command_fills_its_tables(induction, monkeypatch):
    """No time is judged: only the variances behind the gains."""
    small = {"length": 24, "states": 2}
    monkeypatch.setattr(
        accuracy, "TARGETS", [accuracy.Case(**small, shape="trained", norm=True, model="window", of="a")]
    )
    monkeypatch.setattr(accuracy, "OWN_MODEL", [accuracy.Case(**small, model="predict", of="pa")])
    monkeypatch.setattr(accuracy, "_BASELINE_SEQUENCES", 200)
    monkeypatch.setattr(command_line, "COMMANDS", ["solve --gamma 7"])
    for name, value in {"LENGTHS": [100], "_TOKENS": 2**14}.items():
        monkeypatch.setattr(scaling, name, value)
    tables = induction("benchmark commands targets own lengths --seeds 2 --json").summary
    assert [len(tables[name]) for name in ("commands", "targets", "own", "lengths")] == [1] * 4
    assert tables["commands"][0]["status"] == 2
    low, high = np.divide(stats.chi2.interval(0.999, 7), 7)  # short cases take 8 seeds
    for row in (*tables["targets"], *tables["own"]):
        assert row["less_variance"] > 1
        assert low < row["variance_over_reported"] < high

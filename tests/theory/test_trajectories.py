import math

import dense
import numpy as np
import pytest

import dynamics
import theory
from dynamics import Problem, RegularPrior, Stage

PRIOR = RegularPrior(3, 0.3)
SKIP = Stage(steps=0)


@pytest.fixture(scope="module")
def run():
    return dynamics.solve(Problem(PRIOR, 256))


@pytest.fixture(scope="module")
def signal():
    return theory.lag_signals(Problem(PRIOR), 1).value[1]


def test_lag_one_has_the_largest_signal_and_its_weight_rises(run):
    value, error = theory.lag_signals(Problem(PRIOR), 20)
    assert value[1] - 4 * error[1] > np.delete(value + 4 * error, 1).max()
    weight = run.history.of_stage(1).attention[:, 1]
    assert (np.diff(weight) > 0).all()
    assert weight[-1] > 0.99


@pytest.mark.parametrize(("length", "kappa"), [(100, 2.0), (10_000, 1.3)])
def test_the_leading_order_plateau_follows_its_prediction(length, kappa, signal):
    half = dynamics.solve(Problem(PRIOR, length), "flow", engine="linear", stage2=SKIP, samples=32, points=4).half_time
    assert half / theory.plateau_time(length, 0.05, signal) == pytest.approx(kappa, abs=0.05)


def test_the_weight_off_lag_one_falls_like_one_over_time(run):
    history = run.history.of_stage(1)
    late = history.time > history.time[-1] / 4
    slope = np.polyfit(np.log(history.time[late]), np.log(1 - history.attention[late, 1]), 1)[0]
    assert slope == pytest.approx(-1, abs=0.05)


def test_stage_two_lowers_the_loss(run):
    history = run.history.of_stage(2)
    assert (np.diff(history.kl) < history.kl_stderr[1:]).all()
    assert history.kl[-1] < history.kl[0] / 5


def test_stage_two_at_infinite_length_falls_like_a_quarter_over_time():
    problem = Problem(dynamics.FinitePrior(dense.random_kernels(0, 3, 3)), math.inf)
    run = dynamics.solve(problem, "flow", p=[-50, 0], stage1=SKIP, stage2=Stage(time=1e9))
    assert 4e9 * run.kl == pytest.approx(1, abs=0.01)


def test_training_converges_however_small_kl_becomes():
    run = dynamics.solve(Problem(dynamics.FinitePrior([[0.2, 0.8], [0.8, 0.2]]), 10**9), "flow", window=1)
    assert (run.outcome, 1e9 * run.kl) == ("converged", pytest.approx(1, abs=0.01))


def test_the_output_approaches_the_conditional_one_gram_also_outside_the_prior():
    rng = np.random.default_rng(0)
    outside = np.array([[0.9, 0.07, 0.03], [0.02, 0.08, 0.9], [0.6, 0.01, 0.39]])
    distances = []
    for length in (128, 1024, 8192):
        problem = Problem(PRIOR, length)
        trained = dynamics.solve(problem, "flow", samples=32, points=4, tolerance=1e-3)
        kernels = np.concatenate([dynamics.sample_kernels(PRIOR, 100, rng), np.tile(outside, (100, 1, 1))])
        tokens = dynamics.sample_chains(kernels, length + 1, rng)
        gaps = abs(
            dynamics.predict(problem, trained.p, trained.a, tokens) - theory.conditional_kgram(tokens, 3, 1)[:, -1]
        )
        distances.append(np.nanmean(gaps.sum(axis=1).reshape(2, 100), axis=1))
    assert (np.array(distances[1:]) < np.array(distances[:-1]) / 4).all()
    assert distances[-1].max() < 0.005

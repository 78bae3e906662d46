import math
from functools import partial

import numpy as np
import pytest

import dynamics
import theory

LENGTHS = [2**power for power in (4, 8, 12, 16, 20)]
GRID = np.array(LENGTHS, dtype=float)
PAIR = dynamics.FinitePrior([[[0.8, 0.2], [0.2, 0.8]], [[0.2, 0.8], [0.8, 0.2]]])


def matrix_score(params, window, query):
    return params["w"][window[1], query[0]] * (window[1] >= 0)


def own_model(problem, start=((0.0, 0.0), (0.0, 0.0)), stages=None):
    objective = dynamics.Objective(problem, dynamics.WindowModel(matrix_score, window=1))
    return dynamics.Setup(objective, {"w": np.array(start)}, stages or [dynamics.Stage()])


@pytest.fixture(scope="module")
def trained():
    return theory.check_bound(dynamics.RegularPrior(2, 0.3), LENGTHS, window=4, samples=256)


def test_the_bound_holds_at_the_sharp_rate_and_every_control_fails(trained):
    assert trained.verdict == "holds"
    assert set(trained.outcomes) == {"converged"}
    assert {series.verdict for series in trained.controls.values()} == {"violated"}
    assert trained.exponent.value == pytest.approx(1, abs=0.05)
    assert LENGTHS[-1] * trained.trained.kl[-1] == pytest.approx(trained.sharp_constant.value, rel=0.05)
    assert theory.assert_bound(LENGTHS, trained.trained.kl, 0.3, stderr=trained.trained.stderr).verdict == "holds"


def test_too_large_a_c_is_violated_and_the_failure_says_where(trained):
    with pytest.raises(AssertionError, match=r"violated: at T = 1048576, kl = .* is [\d.]+ times the bound"):
        theory.assert_bound(LENGTHS, trained.trained.kl, 0.3, c=5, stderr=trained.trained.stderr)


def test_skipping_stage_two_is_violated():
    check = theory.check_bound(PAIR, LENGTHS[1:], window=1, stage2=dynamics.Stage(steps=0))
    assert (check.verdict, set(check.outcomes), set(check.a)) == ("violated", {"unfinished"}, {0.05})


def test_a_small_gamma_is_vacuous():
    with pytest.raises(AssertionError, match="vacuous"):
        theory.assert_bound(LENGTHS, 1 / GRID, 0.05)


def test_a_users_model_is_trained_and_judged_and_finished_lengths_are_kept():
    kept = {}
    check = theory.check_bound(PAIR, LENGTHS, model=own_model, checkpoints=kept)
    assert (check.verdict, set(check.outcomes)) == ("holds", {"converged"})
    assert {name: series.verdict for name, series in check.controls.items()} == {"untrained": "violated"}
    assert LENGTHS[-1] * check.trained.kl[-1] == pytest.approx(1, rel=0.01)
    last = own_model(dynamics.Problem(PAIR, LENGTHS[-1])).objective
    assert last.estimate(check.params[-1]).kl == check.trained.kl[-1]
    assert check.controls["untrained"].kl[-1] == last.estimate({"w": np.zeros((2, 2))}).kl
    assert not hasattr(check, "a")

    idle = partial(own_model, stages=[dynamics.Stage(steps=0)])
    assert theory.check_bound(PAIR, LENGTHS, model=idle).verdict == "violated"
    again = theory.check_bound(PAIR, LENGTHS[1:], 0.05, model=idle, checkpoints=kept)
    assert (again.verdict, list(again.trained.kl)) == ("vacuous", list(check.trained.kl[1:]))


def test_a_model_that_starts_with_the_answer_shows_nothing():
    check = theory.check_bound(PAIR, LENGTHS[:4], model=partial(own_model, start=20 * np.eye(2)))
    assert (check.verdict, check.trained.judgement.reason) == ("vacuous", "control")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nichani"}, "give a function"),
        ({"model": lambda problem: own_model(problem).objective}, "return dynamics.Setup"),
        ({"model": lambda problem: own_model(dynamics.Problem(PAIR, 16))}, "on the given problem"),
        ({"model": own_model, "window": 2}, "window applies only"),
    ],
)
def test_a_model_that_cannot_be_judged_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        theory.check_bound(PAIR, LENGTHS, **options)


def test_gamma_of_a_finite_prior():
    sticky = np.array([[0.9, 0.1], [0.1, 0.9]])
    assert theory.check_assumptions(dynamics.FinitePrior([sticky, 1 - sticky])) == (pytest.approx(0.2), ())
    weak = np.array([[0.55, 0.45], [0.45, 0.55]])
    assert theory.check_assumptions(dynamics.FinitePrior([weak, 1 - weak])).gamma == pytest.approx(math.sqrt(0.02))


@pytest.mark.parametrize(
    ("prior", "failed"),
    [
        (dynamics.DirichletPrior(3), ["positive transitions", "non-degeneracy"]),
        (dynamics.RegularPrior(2, 0.3, order=2), ["first order"]),
        (dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), ["constant mean"]),
        (dynamics.FinitePrior([np.eye(2), 1 - np.eye(2)]), ["positive transitions"]),
        (dynamics.FinitePrior(np.full((2, 2), 0.5)), ["non-degeneracy"]),
    ],
)
def test_failed_assumptions_are_listed(prior, failed):
    gamma, failures = theory.check_assumptions(prior)
    assert gamma is None
    assert [failure.split(":")[0] for failure in failures] == failed


def test_the_mean_kernel_is_weighted():
    kernels = [[[0.6, 0.4], [0.4, 0.6]], [[0.2, 0.8], [0.8, 0.2]]]
    assert theory.check_assumptions(dynamics.FinitePrior(kernels, [3, 1])).failures == ()
    assert theory.check_assumptions(dynamics.FinitePrior(kernels)).gamma is None

import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import dynamics
from dynamics import FinitePrior, Problem, RegularPrior, Stage, gradient, solve

FINITE = Problem(FinitePrior(dense.random_kernels(0, 2, 2)), 40)


def end(run):
    return np.append(run.p, run.a)


@pytest.mark.parametrize("joint", [False, True])
def test_gradient_descent_approaches_the_flow_at_first_order(joint):
    def run(method, steps=None):
        stages = {
            "stage1": Stage(time=60 if joint else 2000, steps=steps),
            "stage2": None if joint else Stage(time=60, steps=steps),
        }
        return end(solve(FINITE, method, window=2, joint=joint, tolerance=1e-9, points=4, **stages))

    flow, counts = run("flow"), [25, 50, 100]
    errors = [np.linalg.norm(run("gd", steps) - flow) for steps in counts]
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-1, abs=0.05)


def test_descent_is_the_plain_iteration_from_the_given_point():
    p, a = np.array([0.3, 0.0, -0.2]), 0.5
    run = solve(
        FINITE, p=p, a=a, engine="transfer", stage1=Stage(step_size=30, steps=7), stage2=Stage(step_size=9, steps=40)
    )
    for _ in range(7):
        p = p - 30 * gradient(FINITE, p, a).grad_p
    for _ in range(40):
        a -= 9 * gradient(FINITE, p, a, norm=True).grad_a
    assert_allclose(end(run), [*p, a], rtol=1e-7)
    assert run.kl == pytest.approx(gradient(FINITE, run.p, run.a, norm=True, engine="transfer").kl, abs=1e-12)


def test_crossing_many_steps_at_once_is_the_plain_iteration():
    problem = Problem(FINITE.prior, 4)
    leaps = solve(problem, a=1.0, stage1=Stage(time=600.0), stage2=Stage(steps=0), tolerance=1e-9, points=4)
    size, steps = leaps.stages[0].step_size, leaps.stages[0].steps
    flow = solve(problem, "flow", a=1.0, stage1=Stage(time=600.0), stage2=Stage(steps=0), tolerance=1e-9, points=4)
    system, theta = dynamics.system(problem), np.append(np.zeros(5), 1.0)
    for _ in range(steps):
        theta = theta + size * system(0, theta)
    assert steps > 1000
    assert abs(end(leaps) - theta).max() < abs(end(flow) - theta).max() / 100


def test_the_right_hand_side_serves_another_solver():
    system = dynamics.system(FINITE, engine="linear")
    theirs = integrate.solve_ivp(system, (0, 5e4), [*np.zeros(41), 0.05], method="DOP853", rtol=1e-10, atol=1e-10)
    ours = solve(FINITE, "flow", engine="linear", stage1=Stage(time=5e4), stage2=Stage(steps=0), tolerance=1e-8)
    assert_allclose(end(ours), theirs.y[:, -1], atol=1e-4)


@pytest.mark.parametrize("method", ["gd", "flow"])
def test_monte_carlo_training_ends_near_the_closed_form(method):
    def run(engine):
        stages = {"stage1": Stage(engine, 100, 60), "stage2": Stage(engine, 4, 60)}
        return solve(FINITE, method, window=2, a=0.5, tolerance=1e-4, **stages)

    sampled, exact = run("monte-carlo"), run("transfer")
    assert [plan.fresh for plan in sampled.stages] == [method == "gd"] * 2
    assert sampled.kl == pytest.approx(exact.kl, rel=0.01)


def test_the_cut_to_a_narrow_window_is_harmless():
    problem = Problem(FinitePrior(dense.random_kernels(1, 2, 2)), 4096)
    p = np.log([1e-6, 1, *[9e-4 / 4] * 4])
    p = np.append(p, np.full(100, -60.0))
    cut, dropped = dynamics.evaluate(problem, p, 6.0)
    assert 5e-4 < dropped <= 1e-3
    assert cut.kl == pytest.approx(gradient(problem, p[:6], 6.0, True, "transfer").kl, abs=1e-7)


def test_a_long_flow_rests_at_a_stiff_minimum():
    problem = Problem(FINITE.prior, 10**8)
    run = solve(problem, "flow", p=[0.0, -50.0], stage1=Stage(steps=0))
    assert abs(gradient(problem, run.p, run.a, norm=True).grad_a) < 1e-7


def test_many_states_train_on_tallies_and_lose_nothing_by_it():
    problem = Problem(RegularPrior(8, 0.3), 2000)
    run = solve(problem, "flow", window=1, samples=256)
    assert run.stages[1].engine == "monte-carlo"
    slopes = [gradient(problem, run.p, run.a + shift, True, "transfer", 64) for shift in (-0.1, 0.1)]
    assert slopes[0].grad_a + 4 * slopes[0].stderr.grad_a < 0 < slopes[1].grad_a - 4 * slopes[1].stderr.grad_a


def test_a_diffuse_p_is_evaluated_whole():
    run = solve(Problem(RegularPrior(2, 0.3), 64), stage1=Stage(steps=0), stage2=Stage(steps=5))
    assert (run.engine, run.dropped) == ("monte-carlo", 0.0)
    assert run.stderr.kl > 0


def test_chains_that_do_not_mix_train_on_an_unbiased_engine():
    run = solve(Problem(FinitePrior(np.eye(2)), 8), "flow", window=2)
    assert not any(plan.approximate for plan in run.stages)
    assert run.kl < run.history.kl[0]


def test_the_history_is_bounded_and_spans_each_stage():
    run = solve(FINITE, points=16)
    for number, plan in enumerate(run.stages, start=1):
        history = run.history.of_stage(number)
        assert 6 <= len(history.time) <= 16
        assert (history.time[0], history.time[-1]) == (0, plan.step_size * plan.steps)
    assert_allclose(run.history.attention[-1], run.attention)
    assert run.history.a[-1] == run.a


@pytest.mark.parametrize("stages", [{"stage2": Stage(step_size=1e13)}, {"stage1": Stage(step_size=1e300, steps=3)}])
def test_a_run_that_blows_up_is_an_error(stages):
    with pytest.raises(dynamics.Diverged, match="smaller step"):
        solve(FINITE, **stages)


def test_a_run_that_goes_uphill_is_an_error():
    with pytest.raises(dynamics.Diverged, match="loss rose"):
        solve(FINITE, p=[-50, 0], a=6.0, stage1=Stage(steps=0), stage2=Stage(step_size=1e5, steps=1))


def test_order_two_reaches_the_weights_of_widest_margin():
    run = solve(Problem(FinitePrior(dense.random_kernels(0, 64, 2, order=2)), math.inf), window=3, target_kl=1e-6)
    assert (run.outcome, run.method, run.stages[0].moves) == ("converged", "flow", "both")
    assert run.kl < 1e-6
    assert run.attention[0] == 0
    assert run.attention[1:3].min() / run.attention[1:3].max() == pytest.approx(math.tan(math.pi / 6), abs=0.02)


def test_a_finite_higher_order_run_says_whether_it_learnt():
    problem = Problem(FinitePrior(dense.random_kernels(0, 64, 2, order=2)), 128)
    assert [solve(problem, window=window, samples=256).outcome for window in (1, 3)] == ["stuck", "converged"]


def test_a_higher_order_run_over_all_lags_starts_near_and_learns():
    run = solve(Problem(FinitePrior(dense.random_kernels(0, 4, 2, order=2)), 64), stage1=Stage(samples=128, time=2e4))
    assert run.history.attention[0, 1:5] == pytest.approx([0.2] * 4)
    assert set(np.argsort(run.attention)[-2:]) == {1, 2}


def test_a_window_shorter_than_the_order_is_stuck():
    run = solve(Problem(FinitePrior(dense.random_kernels(0, 8, 2, order=2)), math.inf), window=1)
    assert run.outcome == "stuck"
    assert run.kl > 0.01

"""The default `solve` gives the true answer on kernels that it was not designed for."""

import math

import chains_of_every_kind
import dense
import numpy as np
import pytest
from scipy import integrate, special

import dynamics
import theory
from dynamics import FinitePrior, Problem, RegularPrior, Stage, solve
from dynamics.engines import monte_carlo
from dynamics.engines.small_a import expansion

SKIP = Stage(steps=0)


def brute_force_path(kernels, length, query, run):
    """Both stages on the dense model, for as long as `run` took: the attention at its times, and the last kl.

    Millions of steps of descent are the flow of the velocity half a step behind, as a test of the solvers shows.
    """
    (tokens, joint, entropy), states = dense.sequences(kernels, length, query, "uniform"), kernels.shape[2]

    def loss(p, a, norm):
        return -(joint * np.log(dense.predict(p, a, tokens, states, norm) + 1 / (length + 1))).sum()

    def flow(function, start, stage):
        times, step_size = run.history.of_stage(stage).time, run.stages[stage - 1].step_size

        def slope(x):
            return np.array([function(x + 1e-30j * direction).imag * 1e30 for direction in np.eye(len(x))])

        def velocity(_, x):
            return -slope(x + step_size / 2 * slope(x) if step_size else x)

        return integrate.solve_ivp(velocity, (0, times[-1]), start, "LSODA", times, rtol=1e-6, atol=1e-6).y.T

    path = flow(lambda p: loss(p, 0.05, False), np.zeros(length + 1), 1)
    (a,) = flow(lambda a: loss(path[-1], a[0], True), [0.05], 2)[-1]
    return special.softmax(path, axis=1), loss(path[-1], a, True).real - entropy + math.log1p(states / (length + 1))


@pytest.mark.parametrize("query", ["uniform", "chain"])
@pytest.mark.parametrize("kind", chains_of_every_kind.KINDS)
def test_the_default_run_is_brute_force_descent(kind, query):
    number = chains_of_every_kind.KINDS.index(kind) + (query == "chain")
    states, length = ((2, 4), (3, 3))[number % 2]
    kernels = chains_of_every_kind.kernels(kind, states, np.random.default_rng([number, len(query)]))
    problem = Problem(FinitePrior(kernels), length, query)
    # At so tiny a T the default is `enumerate`, so the engine of longer lengths gets its turn too.
    for method, engine in (("gd", None), ("flow", "expansion" if number % 4 < 2 else None)):
        run = solve(problem, method, engine=engine, points=24, tolerance=engine and 1e-6)
        attention, kl = brute_force_path(kernels, length, query, run)
        assert abs(run.history.of_stage(1).attention - attention).max() < 0.01
        assert run.kl == pytest.approx(kl, rel=0.01)
        assert run.outcome != "unfinished"
        assert not any(plan.approximate for plan in run.stages)


@pytest.mark.parametrize(
    ("kernel", "length", "outcome", "lag", "a", "kl"),
    [
        ([[0.1, 0.1, 0.8], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8]], 256, "converged", 1, 4.94, 0.0198),
        ([[1, 0], [0.3, 0.7]], 256, "stuck", 0, None, 0.0283),
        ([[0.05, 0.9, 0.05], [0.9, 0.05, 0.05], [0, 0, 1]], 64, "converged", 1, None, 1.004),
        ([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3], [0.3, 0.3, 0.4]], 256, "stuck", 0, 0.2807, 0.00462),
        ([[0.561, 0.439], [0.439, 0.561]], 64, "stuck", 0, 0.227, None),
    ],
    ids=["near tie", "absorbing", "two classes", "weak signal", "weak and short"],
)
def test_known_answers(kernel, length, outcome, lag, a, kl):
    run = solve(Problem(FinitePrior(kernel), length), points=8, stage1=Stage(samples=64))
    assert (run.outcome, run.attention.argmax()) == (outcome, lag)
    assert (run.a, run.kl) == pytest.approx((a or run.a, kl or run.kl), rel=0.003)


def test_the_plateau_ends_on_time_with_few_tokens_for_each_state():
    problem = Problem(FinitePrior(dense.random_kernels(0, 1, 8)), 16)

    def half_time(engine, samples=None):
        stage = Stage(engine, samples=samples, time=2e4)
        run = solve(problem, "flow", stage1=stage, stage2=SKIP, points=8, tolerance=1e-3, samples=64)
        return run.half_time, run.stderr.half_time

    (ours, _), (sampled, error), (leading, _) = half_time(None), half_time("monte-carlo", 4096), half_time("linear")
    assert abs(ours - sampled) < 4 * error < 0.15 * sampled
    assert leading < 0.8 * sampled


def test_a_large_first_a_runs_until_it_has_converged():
    run = solve(Problem(RegularPrior(3, 0.3), 64), "flow", a=10, points=8, stage1=Stage(samples=512))
    assert (run.outcome, run.kl) == ("converged", pytest.approx(0.0420, abs=4 * run.stderr.kl))


def test_a_run_says_how_it_ended():
    problem = Problem(FinitePrior(dense.random_kernels(0, 4, 2)), 10)
    settings = {"converged": {}, "stuck": {"a": -0.05}, "unfinished": {"stage1": Stage(time=10.0)}}
    assert [solve(problem, "flow", points=4, **each).outcome for each in settings.values()] == list(settings)
    assert solve(problem, "flow", points=4, stage2=Stage(time=0.1)).outcome == "unfinished"
    assert solve(problem, "flow", points=4, stage2=Stage(time=1e5)).outcome == "converged"


def test_the_errors_of_a_and_of_the_half_time_cover_the_sampling_of_kernels():
    stage, problem, seeds = Stage("enumerate", samples=64), Problem(RegularPrior(2, 0.3), 5), 24
    settings = {"stage1": stage, "stage2": stage, "samples": 64, "points": 32, "tolerance": 1e-4}
    runs = [solve(problem, "flow", window=2, seed=seed, **settings) for seed in range(seeds)]
    for name in ("a", "half_time"):
        spread = np.std([getattr(run, name) for run in runs], ddof=1)
        reported = np.sqrt(np.mean([getattr(run.stderr, name) ** 2 for run in runs]))
        assert reported / spread == pytest.approx(1, abs=4 / math.sqrt(2 * seeds))


def test_a_path_with_many_stiff_directions_does_not_crawl():
    objective = dynamics.Objective(Problem(FinitePrior([[0.51, 0.49], [0.5, 0.5]]), 16), dynamics.models.Ekbote(2))
    times, stage = [], Stage("expansion", samples=64, time=1e10, moves=["p"])
    dynamics.descend(
        objective, {"p": np.zeros(17), "a": 0.05}, stage, points=4, watch=lambda *point: times.append(point)
    )
    assert len(times) < 1000


def test_a_path_that_leaves_its_engines_reach_ends_there(monkeypatch):
    monkeypatch.setattr(expansion, "WIDEST_GAP", 3.0)
    problem = Problem(FinitePrior([[0.2, 0.8], [0.7, 0.3]]), 20)
    run = solve(problem, "flow", stage1=Stage("expansion", samples=64))
    assert (run.outcome, run.stages[0].finished) == ("unfinished", False)
    assert 2 < run.p.max() - run.p[0] <= 3
    with pytest.raises(dynamics.OutOfReach):
        solve(problem, "flow", stage1=Stage("expansion", samples=64, time=1e9))


def test_a_path_on_few_sequences_stops_before_it_fits_their_noise():
    run = solve(Problem(RegularPrior(2, 0.3), 48), "flow", a=10, stage1=Stage(samples=128), stage2=SKIP, points=4)
    assert run.attention.argmax() == 1
    assert run.stages[0].finished
    assert run.stages[0].time < 1e7


class RarelySticky(dynamics.Prior):
    """Two states that stay with chance 0.9999 once in 10⁴ draws, and otherwise with a chance in (0.2, 0.8)."""

    states, order, dimension = 2, 1, 2

    def transform(self, uniforms):
        stay = np.where(uniforms[:, 0] < 1e-4, 0.9999, 0.2 + 0.6 * uniforms[:, 1])[:, None, None]
        return np.where(np.eye(2), stay, 1 - stay), np.ones(len(stay), dtype=bool)


@pytest.mark.parametrize("engine", ["transfer", "monte-carlo"])
def test_a_users_rare_kernels_are_found(engine):
    estimate = dynamics.gradient(Problem(RarelySticky(), 10**4), [0, 12], 9, True, engine, 1024)
    assert abs(estimate.kl - 2.567e-4) < 4 * estimate.stderr.kl < 1.5e-4


def test_every_kernel_of_a_users_prior_is_checked():
    class RarelyBroken(RarelySticky):
        def transform(self, uniforms):
            kernels, keep = super().transform(uniforms)
            return np.where(kernels > 0.999, math.nan, kernels), keep

    problem = Problem(RarelyBroken(), 100)
    with pytest.raises(ValueError, match="gives a kernel with the row"):
        dynamics.gradient(problem, [0, 1], 1.0)


def test_a_periodic_chain_has_no_limit_under_its_own_query():
    prior = FinitePrior([[0, 0.4, 0.6], [1, 0, 0], [1, 0, 0]])
    with pytest.raises(ValueError, match="periodic"):
        Problem(prior, math.inf, "chain")
    even, odd = (dynamics.gradient(Problem(prior, 10**6 + k, "chain"), [0, 1], 1.0).kl for k in (0, 1))
    assert abs(even - odd) > 0.01


def test_results_state_their_norm_and_a_run_uses_its_own():
    problem, tokens = Problem(FinitePrior(dense.random_kernels(0, 1, 2)), 4), [0, 1, 1, 0, 1]
    run = solve(problem, "flow", stage1=Stage(time=100.0), points=4)
    assert dynamics.predict(problem, run.p, run.a, tokens).norm is run.predict(tokens).norm is run.evaluate().norm
    assert dynamics.sequence_gradient(problem, run.p, run.a, tokens, [0.5, 0.5]).norm is False
    assert run.evaluate().kl == run.kl


def test_minus_infinity_masks_a_lag_and_a_nan_is_named():
    problem = Problem(FinitePrior(dense.random_kernels(0, 1, 2)), 30)
    for engine in ("transfer", "monte-carlo"):
        masked, far = (dynamics.gradient(problem, [0, 1, low], 2.0, True, engine, 64) for low in (-math.inf, -800))
        np.testing.assert_allclose(dense.vector(masked), dense.vector(far), atol=1e-14)
    with pytest.raises(ValueError, match=r"p\[1\] is nan"):
        dynamics.system(problem, window=2)(0.0, [0, math.nan, 0, 0.05])


def test_a_length_at_which_only_a_trained_p_can_be_evaluated(monkeypatch):
    monkeypatch.setattr(monte_carlo, "MAX_LENGTH", 2048)
    problem = Problem(FinitePrior([[0.2, 0.8], [0.7, 0.3]]), 4000)
    run = solve(problem, "flow", stage1=Stage(samples=32), points=4, tolerance=1e-2)
    assert (run.outcome, problem.length * run.kl) == (
        "converged",
        pytest.approx(theory.sharp_constant(problem).value, rel=0.02),
    )

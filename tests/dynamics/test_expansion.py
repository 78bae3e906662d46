import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dynamics
from dynamics import DirichletPrior, FinitePrior, Problem, RegularPrior, Stage, gradient
from dynamics.engines.small_a import expansion
from dynamics.models import Ekbote

KERNELS = {
    "mixing": [[0.1, 0.1, 0.8], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8]],
    "absorbing": [[1, 0], [0.3, 0.7]],
    "periodic": [[0, 0.4, 0.6], [1, 0, 0], [1, 0, 0]],
    "two classes": [[0.05, 0.9, 0.05], [0.9, 0.05, 0.05], [0, 0, 1]],
    "sticky": [[0.999, 0.001], [0.002, 0.998]],
}
P = [0.3, -0.2, 0.5]


def relative_error(problem, a, calls):
    objective = dynamics.Objective(problem, Ekbote(problem.states), "expansion", 64)
    layout, theta = objective.vector({"p": P, "a": a})
    ours, truth = objective.surface(layout, theta, calls).gradient(theta), gradient(problem, P, a, engine="transfer")
    return np.linalg.norm(ours[1:] - truth.grad_p) / np.linalg.norm(truth.grad_p)


@pytest.mark.parametrize(("length", "query"), [(2, "chain"), (300, "uniform"), (301, "chain")])
@pytest.mark.parametrize("kind", KERNELS)
def test_the_first_order_is_exact_for_any_chain(kind, length, query):
    assert relative_error(Problem(FinitePrior(KERNELS[kind]), length, query), 1e-5, 1) < 1e-4


@pytest.mark.parametrize("kind", ["mixing", "absorbing", "periodic"])
def test_folded_sequences_stand_for_a_million_tokens(kind):
    assert relative_error(Problem(FinitePrior(KERNELS[kind]), 10**6), 0.05, 400) < 0.003


@pytest.mark.parametrize("prior", [RegularPrior(2, 0.3), DirichletPrior(2)], ids=["regular", "dirichlet"])
def test_it_is_unbiased_with_honest_errors_at_a_large_a(prior):
    problem, p, seeds = Problem(prior, 9, "chain"), np.random.default_rng(0).normal(size=10), 40
    truth = dense.vector(gradient(problem, p, 1.5, engine="enumerate"))
    z = np.array([dense.z_scores(gradient(problem, p, 1.5, False, "expansion", 512, s), truth) for s in range(seeds)])
    assert abs(z.mean(axis=0)).max() < 4 / math.sqrt(seeds)
    assert abs(z.std(axis=0) - 1).max() < 4 / math.sqrt(2 * seeds)


def test_monte_carlo_uses_it_where_attention_is_diffuse():
    objective = dynamics.Objective(Problem(FinitePrior(KERNELS["mixing"]), 200), Ekbote(3), "monte-carlo", 256)
    layout, theta = objective.vector({"p": np.zeros(201), "a": 0.05})
    controlled, plain = (objective.surface(layout, theta, calls).estimate(theta) for calls in (1, 2))
    assert abs(dense.z_scores(plain, dense.vector(controlled))[:8]).max() < 4
    assert np.linalg.norm(controlled.stderr.grad_p) < np.linalg.norm(plain.stderr.grad_p) / 30


def test_far_lags_that_move_together_change_nothing(monkeypatch):
    def run():
        problem = Problem(FinitePrior(KERNELS["mixing"]), 3000)
        return dynamics.solve(problem, "flow", stage1=Stage(time=1e6, samples=32), stage2=Stage(steps=0), points=4)

    tied = run()
    monkeypatch.setattr(expansion, "_SHORTEST_COARSE", math.inf)
    free = run()
    assert len(np.unique(tied.p)) < 1200 < len(np.unique(free.p))
    assert tied.half_time == pytest.approx(free.half_time, rel=1e-4)
    assert_allclose(tied.p[1000:], free.p[1000:], atol=1e-4)

"""The law on Dirichlet rows: the sampler of rare kernels, the exact floor, and the shipped study."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
import sympy
from scipy import special

import dynamics
import paper_figs
from induction import store
from induction.studies import dirichlet_laws
from theory import floor, rare_states, symbolic


@pytest.fixture(scope="module")
def shipped():
    return store.load(dirichlet_laws.SHIPPED).data


def cell(shipped, *point):
    return next(each for each in shipped["cells"] if (each["states"], each["alpha"], each["query"]) == point)


@pytest.mark.parametrize(("states", "alpha"), [(2, 1.0), (3, 0.25), (4, 0.2)])
def test_the_weighted_kernels_give_the_chance_of_a_state_that_is_one_in_a_billion_sticky(states, alpha):
    def share(problem):
        leaving = (problem.prior.kernels * (1 - np.eye(states))).sum(axis=2)
        return problem.prior.weights @ (leaving < 1e-9).mean(axis=1)

    found = rare_states.rare_state_mean(dynamics.Problem(dynamics.DirichletPrior(states, alpha), 10**9), share, 2048, 0)
    assert abs(found.value - special.betainc((states - 1) * alpha, alpha, 1e-9)) < 4 * found.stderr < found.value


def test_the_kl_of_smoothed_counts_matches_a_sum_over_sequences():
    kernels, total = np.random.default_rng(0).dirichlet(np.ones(3), (2, 3)), 0.0
    for tokens in itertools.product(range(3), repeat=5):
        counts = np.full((3, 3), 0.4)
        np.add.at(counts, (tokens[:-1], tokens[1:]), 1)
        chances = [0.25, 0.75] * kernels[:, tokens[:-1], tokens[1:]].prod(axis=1) / 3
        total += chances @ special.rel_entr(kernels, counts / counts.sum(axis=1, keepdims=True)).sum(axis=(1, 2)) / 3
    problem = dynamics.Problem(dynamics.FinitePrior(kernels, [1, 3]), 5)
    assert floor.smoothed_counts_kl(0.4, problem) == pytest.approx(total, rel=1e-9)


def test_smoothed_counts_keep_their_precision_at_the_longest_length():
    problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.3, 0.7]]), 10**9)
    assert 1e9 * floor.smoothed_counts_kl(1.0, problem) == pytest.approx((4 / 3 + 4) / 4, rel=1e-3)


def test_the_derived_coefficient_of_the_logarithm_is_the_measured_one(shipped):
    derived, measured = symbolic.log_coefficient(), cell(shipped, 2, 1.0, "uniform")
    assert derived.evaluate("A") == sympy.Rational(3, 4)
    larger = derived.evaluate("A", beta=shipped["eps_power"])
    for series, value in {"model": derived.evaluate("A"), "floor": derived["floor"], "larger_eps": larger}.items():
        slope = measured[series]["leading"][1]
        assert abs(slope["value"] - float(value)) < 4 * slope["stderr"] < 0.02


def test_the_shipped_study_is_what_the_code_measures(shipped):
    stored = cell(shipped, 2, 0.5, "uniform")
    problem = dynamics.Problem(dynamics.DirichletPrior(2, 0.5), shipped["lengths"][-1])
    fresh = dirichlet_laws.measure([problem], partial(dirichlet_laws.model_kl, stored["offset"]), 1024, seed=1)
    error = math.hypot(fresh["stderr"][0], stored["model"]["stderr"][-1])
    assert abs(fresh["kl"][0] - stored["model"]["kl"][-1]) < 4 * error < 0.2 * fresh["kl"][0]
    assert dirichlet_laws.with_fits(stored["model"], 0.5)["law"] == pytest.approx(stored["model"]["law"])


def test_the_logarithm_is_found_just_where_it_is_predicted(shipped):
    assert [each["model"]["law"]["log"] for each in shipped["cells"]] == [each["logs"] > 0 for each in shipped["cells"]]
    labels = [text.get_text() for axes in paper_figs.figure("dirichlet_map", shipped).axes for text in axes.texts]
    assert sum("log" in label for label in labels) == 14
    assert len(paper_figs.figure("dirichlet_logs", shipped).axes) == len(dirichlet_laws.FLOORS)

import functools
import math

import dense
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import dynamics
from dynamics import FinitePrior, Objective, Problem, Stage
from dynamics.analysis import locality
from dynamics.models import Ekbote

KERNELS = dense.random_kernels(0, 3, 2)
SMALL = Problem(FinitePrior(KERNELS), 6)
PAPER = Objective(SMALL, Ekbote(2, True), "enumerate")
oracle = functools.partial(dense.population, KERNELS, 6, "uniform", "uniform", 1 / 7, norm=True)


def shaped(penalty):
    """At a = 0 the paper's model does not depend on p, whose landscape is then `penalty`."""
    return Objective(SMALL, Ekbote(2), "enumerate", penalty=lambda params: penalty(params["p"]))


@pytest.mark.parametrize("whole", [True, False], ids=["matrix", "lanczos"])
def test_the_spectrum_is_the_hessians_without_the_shift_of_p(whole, monkeypatch):
    monkeypatch.setattr(locality, "DENSE", 64 * whole)
    params = {"a": 2.0, "p": np.array([0.0, 4.0, 0.5, -1.0, 0.3, 0.1, 0.2])}
    hessian = PAPER.hessian(params)
    values = np.linalg.eigvalsh(hessian)
    found = dynamics.spectrum(PAPER, params, count=4)
    assert_allclose(found.values, np.delete(values, abs(values).argmin()), rtol=0, atol=1e-9)
    assert_allclose(found.vectors @ hessian, found.values[:, None] * found.vectors, rtol=0, atol=1e-8)


def test_a_minimum_in_a_is_where_the_oracles_slope_is_zero():
    p = [0.0, 3.0, 0.0]
    point = dynamics.stationary_point(PAPER, {"a": 2.0, "p": p}, moves="a")
    assert (point.kind, list(point.params["p"])) == ("minimum", p)
    assert point.params["a"] == pytest.approx(optimize.brentq(lambda a: oracle(p, a)[2], 0.1, 9), abs=1e-6)


def test_the_plateau_is_beside_a_saddle_and_a_saturated_softmax_is_flat():
    saddle, end = (dynamics.stationary_point(PAPER, {"a": a, "p": [0, p, 0]}) for a, p in ((0.05, 0), (2, 3)))
    assert (saddle.kind, saddle.signs.tolist()) == ("saddle", [-1, 0, 1])
    assert (end.kind, end.signs.tolist()) == ("flat", [0, 0, 1])
    for point in (saddle, end):
        assert abs(oracle(point.params["p"], point.params["a"])[2:]).max() < 1e-9


def test_a_softmaxs_shift_does_not_make_a_minimum_flat():
    objective = shaped(lambda p: -np.array([0.2, 0.3, 0.5]) @ jax.nn.log_softmax(p))
    point = dynamics.stationary_point(objective, {"a": 0.0, "p": [1.0, 0.0, 0.0]}, moves=["p"])
    assert (point.kind, len(point.signs)) == ("minimum", 2)
    assert_allclose(Ekbote(2).attention(point.params["p"]), [0.2, 0.3, 0.5], atol=1e-9)


def test_a_curvature_that_vanishes_with_the_gradient_is_flat_and_a_slope_without_a_root_is_refused():
    objective = shaped(lambda p: p[0] ** 3)
    for start in (-1.0, 1.0):
        assert dynamics.stationary_point(objective, {"a": 0.0, "p": [start]}, moves=["p"]).kind == "flat"
    with pytest.raises(dynamics.NotStationary, match="stalls at 1;"):
        dynamics.stationary_point(shaped(lambda p: p[0] ** 3 + p[0]), {"a": 0.0, "p": [1.0]}, moves=["p"])


def test_sampling_error_is_not_curvature():
    """The tokens are fair and independent, so at 0 the true Hessian vanishes, and every sampled one is indefinite."""

    def predict(weights, tokens):
        return jax.nn.sigmoid((weights @ (2.0 * tokens[:4] - 1)) ** 2 - weights @ weights + jnp.array([1, 0])) / 2

    objective = Objective(Problem(FinitePrior(np.full((2, 2), 0.5)), 6), predict, "monte-carlo", 192)
    for seed in range(4):
        sampled = objective.using(seed=seed)
        values = np.linalg.eigvalsh(sampled.hessian(np.zeros(4)))
        assert values[0] < -1e-3 < 1e-3 < values[-1]
        assert dynamics.stationary_point(sampled, np.zeros(4)).kind == "flat"


def test_the_critical_batch_is_the_noise_over_the_signal_in_what_each_stage_moves():
    start, stages = {"a": 1.0, "p": np.zeros(3)}, [Stage(moves=["p"], time=50), Stage(moves=["a"], time=50)]
    path = dynamics.critical_batch_path(PAPER.using(samples=2**13), start, stages, points=3)
    end = dynamics.descend(PAPER, start, stages).params
    assert (path.stage.tolist(), path.time[[0, -1]].tolist()) == ([1, 1, 1, 2, 2, 2], [0, 50])
    for row, params, part in ((0, start, slice(1, None)), (-1, end, slice(1))):
        noise, errors = (np.diag(each)[part].sum() for each in PAPER.noise(params, samples=2**15, errors=True))
        signal = (oracle(params["p"], params["a"])[2:][part] ** 2).sum()
        assert abs(path.batch[row] - noise / signal) < 4 * math.hypot(path.batch_stderr[row], errors / signal)
        assert path.batch_stderr[row] < 0.03 * path.batch[row]


def test_basins_join_the_starts_that_end_together_and_part_equal_losses_across_a_ridge():
    objective = shaped(lambda p: (p[0] ** 2 - 1) ** 2)

    def train(w, step):
        return dynamics.descend(objective, {"a": 0.0, "p": [w]}, Stage(moves="p", step_size=step, steps=40), "gd")

    found = dynamics.basins(train, w=[-1.5, -0.5, 0.5, 1.5], step=[0.1, 10.0, 1e-5])
    left, again, right, also = found.labels[:, 0]
    assert left == again != right == also
    assert found.counts == {"diverged": 4, "unfinished": 4, left: 2, right: 2}
    assert np.isnan(found.kl).tolist() == [[False, True, False]] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dynamics.spectrum(SMALL, 1.0), "give a dynamics.Objective"),
        (lambda: dynamics.spectrum(PAPER, {"a": 1, "p": [0]}, count=0), "count is 0"),
        (lambda: dynamics.spectrum(PAPER, {"a": 1, "p": [0]}, moves=["p"]), "does not depend"),
        (lambda: dynamics.critical_batch(PAPER, {"a": 1, "p": [0]}, moves=["q"]), "moves is"),
        (lambda: dynamics.basins(print, a=[]), "no starts"),
        (lambda: dynamics.basins(lambda a: a, a=[1]), "return the Run"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()

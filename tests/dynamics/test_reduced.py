import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dynamics
from dynamics.engines.reduced.tables import logit_table
from dynamics.engines.scores import Scores
from dynamics.engines.tallies import TalliedModel, tally

LENGTH = 60
SHAPES = {
    "flat": np.zeros(LENGTH + 1),
    "narrow": np.array([0.5, 2.0, -1.0]),
    "late peak": np.where(np.arange(LENGTH + 1) == 45, 60.0, 0.0),
    "steep ramp": 3.0 * np.arange(LENGTH + 1),
    "huge gap": np.array([-1e9, -2e3, 0.0, 1.0, *[-1e3] * 20]),
}


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_sequence_matches_the_dense_model(shape, order, norm):
    problem, p = dynamics.Problem(dynamics.DirichletPrior(3, order=order), LENGTH), SHAPES[shape]
    tokens, target = np.random.default_rng(0).integers(3, size=LENGTH + 1), np.array([0.2, 0.5, 0.3])
    tokens[-1] = 0  # layer 1 holds S-1 in the last place, so any other token exercises the swap

    def law(p, a):
        return dense.predict(p, a, tokens[None], 3, norm, order > 1)[0]

    truth = dense.differentiate(lambda p, a: -target @ np.log(law(p, a) + problem.eps), p, 3.0)
    loss, grad_p, grad_a = dynamics.sequence_gradient(problem, p, 3.0, tokens, target, norm)
    assert_allclose([loss, grad_a, *grad_p], truth, rtol=0, atol=1e-11)
    assert_allclose(dynamics.predict(problem, p, 3.0, tokens, norm), law(p, 3.0).real, atol=1e-11)
    maps = dynamics.attention_maps(problem, p, 3.0, tokens, norm)
    assert_allclose(maps.layer_one, dense.layer_one(p, LENGTH, masked=order - 1).real, atol=1e-14)
    assert_allclose(maps.layer_two[-1] @ np.eye(3)[tokens], law(p, 3.0).real, atol=1e-12)


def test_a_huge_attention_scalar_gives_the_empirical_law():
    problem = dynamics.Problem(dynamics.DirichletPrior(3), 6)
    assert_allclose(dynamics.predict(problem, [-99, 0], 1e6, [1, 0, 2, 0, 2, 0, 1, 0]), [0, 1 / 3, 2 / 3], atol=1e-12)


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize(("window", "length"), [(0, 2), (0, 30), (1, 2), (1, 30), (3, 4), (3, 30)])
@pytest.mark.parametrize("a", [-7.0, 3.0])
def test_tallies_match_the_dense_model(window, length, a, norm):
    rng = np.random.default_rng(0)
    prefixes, joint, p = rng.integers(3, size=(2, 2, length)), rng.random((2, 2, 3, 3)), rng.normal(size=window + 1)
    table = Scores(*logit_table(dynamics.models.Ekbote(3, norm), np.append(a, p), max(window, 1), True))
    loss, gradient = TalliedModel(3, table).gradient(tally(prefixes, 3, max(window, 1)), joint, 0.01)
    for group, (members, weights) in enumerate(zip(prefixes, joint.reshape(2, 6, 3), strict=True)):
        tokens = np.array([[*prefix, query] for prefix in members for query in range(3)])

        def total(p, a, tokens=tokens, weights=weights):
            return -(weights * np.log(dense.predict(p, a, tokens, 3, norm) + 0.01)).sum()

        assert_allclose([loss[group], *gradient[group]], dense.differentiate(total, p, a), atol=1e-11)

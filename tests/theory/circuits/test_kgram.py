import literal_transformer
import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.spatial.distance import pdist

import dynamics
import theory
from dynamics.data import windows
from theory import circuits
from theory.circuits import inputs, measures, precision

VARIANTS = [{"heads": h, "norm": norm} for h in ((1, 1), (2, 1), (1, 1, 1)) for norm in ("mlp", "query-key")]


@pytest.mark.parametrize("options", VARIANTS, ids=str)
@pytest.mark.parametrize(
    ("states", "order", "size"), [(2, 1, 8), (2, 2, 9), (2, 4, 9), (3, 2, 6), (3, 3, 6), (5, 1, 4)]
)
def test_every_short_input(options, states, order, size):
    model = theory.kgram_transformer(states, order, size - 1, **options)
    assert model.width == 6 * states + 3
    assert tuple(layer.heads for layer in model.architecture.layers) == options["heads"]
    assert measures.kgram_error(model, windows.every(states, size), order) < 1e-8


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_the_largest_size(options):
    model = theory.kgram_transformer(8, 6, 1024, **options)
    for family, tokens in inputs.families(8, 6, 1025, 2, np.random.default_rng(0)).items():
        assert measures.kgram_error(model, tokens, 6) < 1e-8, family


@given(strategies.lists(strategies.integers(0, 2), min_size=1, max_size=14), strategies.integers(1, 3))
def test_the_weights_alone_do_it_under_a_literal_forward_pass(tokens, order):
    outputs, (first, second) = literal_transformer.forward(theory.kgram_transformer(3, order, 20), tokens)
    np.testing.assert_allclose(outputs.sum(1), 1, atol=1e-8)
    for n in range(len(tokens)):
        if found := literal_transformer.matches(tokens, order, n):
            np.testing.assert_allclose(outputs[n], np.eye(3)[tokens][found].mean(0), atol=1e-8)
            np.testing.assert_allclose(second[0, n, found], 1 / len(found), atol=1e-8)
            np.testing.assert_allclose(first[0, n, n - order], 2 * 3 ** (order - 1) / (3**order - 1))


@pytest.mark.parametrize(("states", "order"), [(2, 1), (2, 2), (2, 8), (3, 5), (4, 4), (6, 3)])
def test_the_gap_is_a_tight_lower_bound(states, order):
    contexts = np.einsum("cls,l->cs", np.eye(states)[windows.every(states, order)], 3.0 ** np.arange(order))
    true = pdist(contexts, "cosine").min()
    assert circuits.cosine_gap(order) <= true < circuits.cosine_gap(order) * (1.1 if order > 3 else 4)


def test_the_temperature_is_needed_and_random_inputs_hide_that():
    model = theory.kgram_transformer(2, 5, 256, temperature=0.8 * circuits.kgram_temperature(5, 256))
    assert measures.kgram_error(model, inputs.near_misses(257), 5) > 1e-8
    assert measures.kgram_error(model, np.random.default_rng(0).integers(2, size=(2, 257)), 5) < 1e-8


@pytest.mark.parametrize(("order", "tolerance"), [(4, 1e-2), (4, 1e-10), (7, 1e-7), (10, 1e-4)])
def test_other_tolerances_are_kept(order, tolerance):
    model = theory.kgram_transformer(3, order, 200, tolerance=tolerance)
    assert measures.kgram_error(model, inputs.probes(3, order, 200, np.random.default_rng(0)), order) < tolerance


@pytest.mark.parametrize("part", ["relu", "norm"])
def test_the_non_linearities_matter_from_order_2_on(part):
    tokens = windows.every(2, 8)
    first, second = (measures.kgram_error(theory.kgram_transformer(2, k, 7, without=part), tokens, k) for k in (1, 2))
    assert first < 1e-8
    assert second > 0.4


def test_the_reduced_model_has_one_more_count_just_when_the_first_token_is_the_query():
    tokens = windows.every(3, 6)
    counts = np.array([np.eye(3)[row][literal_transformer.matches(row, 1, 5)].sum(0) for row in tokens])
    tokens, counts = tokens[counts.any(1)], counts[counts.any(1)]
    reduced = dynamics.predict(dynamics.Problem(dynamics.DirichletPrior(3), 5), [0, 60], 60, tokens)
    built, same = theory.kgram_transformer(3, 1, 5).predict(tokens)[:, -1], tokens[:, 0] == tokens[:, -1]
    np.testing.assert_allclose(built[~same], reduced[~same], atol=1e-8)
    extra = (counts + np.eye(3)[tokens[:, 0]])[same]
    np.testing.assert_allclose(reduced[same], extra / extra.sum(1, keepdims=True), atol=1e-8)


def test_the_bits_grow_linearly_in_the_order_and_slowly_in_the_length():
    def bits(order, length):
        found = precision.kgram_bits(2, order, length, True, np.random.default_rng(0))
        assert found.fraction <= precision.sufficient_places(2, order, length)
        return found.total

    assert bits(6, 32) - bits(2, 32) == pytest.approx(4 * 2 * np.log2(9), abs=3)  # κ and 1/gap each grow as 9^k
    assert bits(1, 256) - bits(1, 16) == pytest.approx(np.log2(256 / 16), abs=2)


def test_the_matrices_are_the_papers_and_the_rest_is_position_tables():
    rows, d = {row.model: row for row in circuits.parameter_counts(4, 3, 100)}, 27
    assert rows["Theorem 3"].published == 9 * d**2 + d * (200 + 8 + 9)
    assert rows["Theorem 3"].stored == 9 * d**2 + d * (4 * 101 + 8 + 9) + 4
    assert rows["Theorem 3, query-key norm"].stored == 8 * d**2 + d * (4 * 101 + 8 + 8) + 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, 8, 1024), "float64 cannot resolve.*raise the tolerance"),
        ((2, 40, 1024), "float64 cannot resolve.*lower the order"),
        ((1, 2, 8), "states"),
        ((2, 0, 8), "order"),
        ((2, 3, 2), "length"),
        ((2, 2, 8, (2, 2)), "heads"),
        ((2, 2, 8, 1), "heads"),
        ((2, 2, 8, (1, 1), 0.0), "tolerance"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        theory.kgram_transformer(*arguments)

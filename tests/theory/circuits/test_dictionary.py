import itertools

import numpy as np
import pytest

from dynamics.models.transformer import tasks
from theory import circuits
from theory.circuits import inputs, measures


def every_lookup(symbols, pairs, layout):
    keys, values = inputs.dictionaries(symbols, pairs, 10**5, None)
    return tasks.dictionary_tokens(keys, values, keys, symbols, layout), values


@pytest.mark.parametrize("layout", ["same", "consecutive"])
@pytest.mark.parametrize(("symbols", "pairs", "frequencies"), [(2, 1, 1), (2, 2, 3), (4, 3, 1), (7, 2, (2, 3))])
def test_every_small_dictionary(layout, symbols, pairs, frequencies):
    tokens, values = every_lookup(symbols, pairs, layout)
    model = circuits.dictionary_transformer(symbols, pairs, frequencies, layout, queries=pairs)
    assert measures.one_hot_error(model.predict(tokens, pairs), values) < 1e-8


@pytest.mark.parametrize(("layout", "layers", "width"), [("same", 1, 12), ("consecutive", 2, 21)])
def test_large_dictionaries(layout, layers, width):
    batch = tasks.dictionary(1000, 500, 24, layout, 3, np.random.default_rng(0))
    model = circuits.dictionary_transformer(1000, 500, 3, layout, queries=24)
    assert (len(model.architecture.layers), model.width) == (layers, width)
    assert measures.one_hot_error(model.predict(batch.tokens, 24), batch.targets) < 1e-8


@pytest.mark.parametrize(("symbols", "pairs", "frequencies"), [(5, 3, 1), (9, 2, 1), (6, 3, 2)])
def test_the_needed_temperature_is_the_threshold_over_all_dictionaries(symbols, pairs, frequencies):
    tokens, values = every_lookup(symbols, pairs, "same")
    needed = circuits.hardest_lookup(symbols, pairs, frequencies).temperature
    for factor in (0.999, 1.001):
        model = circuits.dictionary_transformer(symbols, pairs, frequencies, temperature=factor * needed)
        answers = model.predict(tokens[:, : pairs + 1], last=1)[:, 0].argmax(-1)
        assert (answers == values[:, 0]).all() == (factor > 1)


def test_two_frequencies_have_the_best_margin_for_a_prime():
    def margin(chosen):
        return min(sum(1 - np.cos(2 * np.pi * w * delta / 31) for w in chosen) for delta in range(1, 31))

    best = max(map(margin, itertools.combinations(range(1, 16), 2)))
    assert circuits.margin(31, circuits.choose_frequencies(31, 2)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((10, 3, (2, 4)), "one embedding"), ((10, 11), "pairs"), ((16000, 3), "float64"), ((10, 3, 1, "apart"), "layout")],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        circuits.dictionary_transformer(*arguments)

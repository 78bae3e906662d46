import literal_transformer
import numpy as np
import pytest

import theory
from dynamics.data import windows
from theory.circuits import inputs, measures, precision


@pytest.mark.parametrize(("states", "size"), [(2, 2), (2, 10), (3, 7), (5, 5)])
def test_every_short_input(states, size):
    tokens = windows.every(states, size)
    answers = [literal_transformer.induction(row, states) for row in tokens.tolist()]
    outputs = theory.induction_transformer(states, size - 1).predict(tokens)
    np.testing.assert_allclose(outputs, np.eye(states + 1)[answers], atol=1e-8, rtol=0)


@pytest.mark.parametrize("states", [8, 1000])
def test_long_inputs_at_constant_width(states):
    model = theory.induction_transformer(states, 1024)
    assert (model.width, len(model.architecture.layers)) == (9, 2)
    for family, tokens in inputs.families(states, 2, 1025, 2, np.random.default_rng(0)).items():
        assert measures.induction_error(model, tokens) < 1e-8, family


def test_the_precision_is_logarithmic_in_the_length():
    short, long = (precision.induction_bits(3, length, np.random.default_rng(0)).total for length in (16, 256))
    # Each of 4 doublings adds a bit to the scores, and up to a place to resolve them.
    assert 4 <= long - short <= 2 * 4 + 2


def test_symbols_too_close_for_float64_are_refused():
    with pytest.raises(ValueError, match="float64 cannot resolve"):
        theory.induction_transformer(50000, 64)

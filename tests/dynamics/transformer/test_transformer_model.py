import literal_transformer
import numpy as np
import pytest

from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer

PAPER = (Sublayer(),) * 3
STANDARD = (Sublayer(norm="input", hidden=7), Sublayer(relu=False, norm="none"))
ARCHITECTURES = {
    "paper": Architecture(3, 3, 6, 70, (Layer(2, PAPER), Layer()), readout="relu"),
    "standard": Architecture(3, 4, 6, 70, (Layer(1, STANDARD, "input"),) * 2, "absolute", final_norm=True),
    "query-key": Architecture(3, 2, 6, 70, (Layer(2, norm="query-key"),)),
    "large vocabulary": Architecture(9, 2, 4, 70, (Layer(),)),
    "pairs": Architecture(5, 5, 6, 70, (Layer(),), "none", fields=2),
}


def dense(architecture, rng):
    return Transformer(architecture, {name: rng.normal(0, 0.5, shape) for name, shape in architecture.shapes.items()})


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("size", [1, 5, 67])  # 67 takes two blocks of queries
def test_the_forward_pass_is_definition_3(name, size):
    arch, rng = ARCHITECTURES[name], np.random.default_rng(size)
    model, tokens = dense(arch, rng), rng.integers(arch.vocabulary, size=(size, 2) if arch.fields == 2 else size)
    outputs, maps = literal_transformer.forward(model, tokens)
    np.testing.assert_allclose(model.predict(tokens), outputs, atol=1e-10)
    np.testing.assert_allclose(model.predict(tokens, last=1), outputs[-1:], atol=1e-10)
    for ours, theirs in zip(model.attention(tokens), maps, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_leading_axes_are_independent_sequences_however_the_batch_is_split():
    rng = np.random.default_rng(0)
    model, tokens = dense(ARCHITECTURES["paper"], rng), rng.integers(3, size=(2, 150, 20))
    outputs = model.predict(tokens)
    assert (outputs.shape, outputs.dtype) == ((2, 150, 20, 3), np.float64)
    np.testing.assert_allclose(outputs[1, -1, :9], model.predict(tokens[1, -1, :9]), atol=1e-10)
    assert [layer.shape for layer in model.attention(tokens[:, :3])] == [(2, 3, 2, 20, 20), (2, 3, 1, 20, 20)]


@pytest.mark.parametrize(
    ("tokens", "message"),
    [([0, 3], "from 0 to 2"), ([-1], "from 0 to 2"), ([0.5], "whole"), ([], "empty"), ([0] * 72, "greater length")],
)
def test_bad_tokens_are_refused(tokens, message):
    with pytest.raises(ValueError, match=message):
        dense(ARCHITECTURES["paper"], np.random.default_rng(0)).predict(tokens)


def test_bad_models_are_refused():
    model = dense(ARCHITECTURES["paper"], np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"0\.query"):
        model.replace({"0.query": np.zeros((6, 6))})
    with pytest.raises(ValueError, match="finite"):
        model.replace({"readout.bias": [0, np.nan, 0]})
    with pytest.raises(ValueError, match="read-only"):
        model.weights["embedding"][0] = 0
    with pytest.raises(ValueError, match="lower its width"):
        Architecture(2, 2, 10**5, 8, (Layer(),))
    with pytest.raises(ValueError, match="choose one of"):
        Layer(norm="after")


def test_short_formats_use_no_more_levels_than_their_bits():
    model = dense(ARCHITECTURES["paper"], np.random.default_rng(0))
    for name, array in model.quantised(3).weights.items():
        assert len(np.unique(array)) <= 7
        assert abs(array - model.weights[name]).max() <= abs(model.weights[name]).max() / 6
    whole = np.concatenate([16 * array.ravel() for array in model.rounded(4).weights.values()])
    assert (whole == whole.round()).all()
    assert 2 ** (model.integer_bits + 2) <= abs(whole).max() <= 2 ** (model.integer_bits + 3)

import literal_transformer
import numpy as np
import pytest

import theory
from dynamics.data import windows
from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer
from theory.circuits import IndexProtocol

ONE_HEAD = Layer()


def protocol(bits, precision, task="induction", layer=ONE_HEAD, positions="relative", width=4):
    architecture = Architecture(max(bits, 3), 3, width, 2 * bits, (layer,), positions)
    return IndexProtocol(Transformer.random(architecture, np.random.default_rng(0)), bits, precision, task)


def right_answer(task, tokens):
    if task == "induction":
        return literal_transformer.induction(tokens, None)[-1]
    table = dict(zip(tokens[:-1:2], tokens[1::2], strict=True))
    assert len(table) == len(tokens) // 2
    return table[tokens[-1]]


@pytest.mark.parametrize("task", ["induction", "dictionary"])
def test_the_encoding_asks_for_alices_bit(task):
    data, encode = windows.every(2, 6), protocol(6, 8, task).tokens
    for index in range(6):
        assert [right_answer(task, row) for row in encode(data, index).tolist()] == data[:, index].tolist()


@pytest.mark.parametrize("task", ["induction", "dictionary"])
@pytest.mark.parametrize("positions", ["relative", "absolute", "none"])
@pytest.mark.parametrize("layer", [ONE_HEAD, Layer(3, (Sublayer(),), "query-key"), Layer(2, norm="input")], ids=str)
def test_bob_finishes_the_forward_pass_within_the_rounding(task, positions, layer):
    rng = np.random.default_rng(1)
    for precision in (10, 30):
        shared = protocol(7, precision, task, layer, positions)
        for index in range(7):
            data = rng.integers(2, size=7)
            message = shared.alice(data)
            assert len(message) == layer.heads * 5 * precision
            reply, own = shared.bob(message, index), shared.model.predict(shared.tokens(data, index))[-1]
            assert (abs(reply.output - own) <= reply.bound + 1e-14).all()
            assert reply.bound.max() < 2.0 ** (8 - precision)


@pytest.mark.parametrize("task", ["induction", "dictionary"])
@pytest.mark.parametrize("bits", [10, 40])  # all inputs, and random ones
def test_a_message_shorter_than_the_input_has_a_counterexample(task, bits):
    small = protocol(bits, 3, task, width=2)
    found = small.counterexample()
    assert [small.alice(row[1::2]) for row in found.tokens] == [found.message] * 2
    assert tuple(right_answer(task, row) for row in found.tokens.tolist()) == found.right
    assert sorted(found.right) == [0, 1]
    reply, own = small.bob(found.message, found.index), small.model.predict(found.tokens)[:, -1]
    assert (abs(reply.output - own) <= reply.bound).all()  # so the model itself hardly tells the two apart


def test_a_long_message_need_have_none():
    assert protocol(8, 30).counterexample() is None


def test_refusals():
    with pytest.raises(ValueError, match="one layer"):
        IndexProtocol(theory.induction_transformer(3, 8), 4)
    with pytest.raises(ValueError, match="fewer bits"):
        IndexProtocol(protocol(4, 8).model, 5)
    with pytest.raises(ValueError, match="40 characters"):
        protocol(4, 8).bob("0101", 0)
    with pytest.raises(ValueError, match="give 4"):
        protocol(4, 8).alice([0, 1])

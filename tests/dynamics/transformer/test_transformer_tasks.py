import literal_transformer
import numpy as np
import pytest
from hypothesis import given, strategies

import dynamics
from dynamics.models.transformer import tasks


def test_the_published_induction_example():
    tokens = ["abcde".index(letter) for letter in "baebcabebdea"]
    assert "abcde⊥"[tasks.induction_answers(tokens, 5)[-1]] == "b"


@given(strategies.lists(strategies.integers(0, 3), min_size=1, max_size=30))
def test_induction_answers_follow_the_definition(tokens):
    assert tasks.induction_answers(tokens, 4).tolist() == literal_transformer.induction(tokens, 4)


@pytest.mark.parametrize("order", [1, 3])
def test_markov_targets_are_the_law_of_the_next_token(order):
    tokens, targets = tasks.markov(dynamics.DirichletPrior(3, order=order), 9, 20000, np.random.default_rng(0))
    surprise = ((np.eye(3)[tokens[:, 1:]] - targets[:, :-1]) * targets[:, :-1]).sum(-1)  # negative for a wrong row
    assert (abs(surprise.mean(0)) <= 4 * surprise.std(0) / np.sqrt(len(tokens)) + 1e-12).all()
    assert targets[:, order - 1 :].std() > 0.2


@pytest.mark.parametrize("layout", ["same", "consecutive"])
def test_dictionary_targets_are_the_queried_values(layout):
    for tokens, targets in zip(*tasks.dictionary(9, 6, 3, layout, 20, np.random.default_rng(0)), strict=True):
        flat = tokens.ravel()
        table, queries = dict(flat[:12].reshape(6, 2)), flat[12:][flat[12:] < 9]
        assert len(table) == 6
        assert [table[query] for query in queries] == targets.tolist()


def test_noise_changes_the_stated_share_of_tokens():
    noisy = tasks.corrupt(np.zeros(10000, dtype=int), 3, 0.2, np.random.default_rng(0))
    assert abs((noisy != 0).mean() - 0.2) < 4 * np.sqrt(0.2 * 0.8 / 10000)
    with pytest.raises(ValueError, match="probability"):
        tasks.corrupt(noisy, 3, 1.5, np.random.default_rng(0))

import math

import numpy as np
from numpy.testing import assert_allclose

import theory
from dynamics import DirichletPrior, FinitePrior


def test_the_estimators_count_what_followed_the_context():
    tokens = np.random.default_rng(0).integers(3, size=60)
    kgram, bayes = theory.conditional_kgram(tokens, 3, 2), theory.bayes_predictor(DirichletPrior(3, 0.5, 2), tokens)
    for n in range(60):
        followers = [tokens[i] for i in range(2, n + 1) if list(tokens[i - 2 : i]) == list(tokens[n - 1 : n + 1])]
        counts = np.bincount(followers, minlength=3)
        assert_allclose(kgram[n], counts / (len(followers) or math.nan))
        assert_allclose(bayes[n], (counts + 0.5) / (len(followers) + 1.5))


def test_the_bayes_predictor_of_a_finite_prior():
    prior = FinitePrior([[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.2, 0.8]]])
    assert_allclose(theory.bayes_predictor(prior, [0, 0])[:, 0], [0.6, 0.75 * 0.9 + 0.25 * 0.3])
    weighted = FinitePrior(prior.kernels, [1, 3])
    assert_allclose(theory.bayes_predictor(weighted, [0, 0])[:, 0], [0.45, 0.5 * 0.9 + 0.5 * 0.3])

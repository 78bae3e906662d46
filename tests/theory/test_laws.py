"""The choice between a power and a power with a logarithm, on simulated losses of both kinds."""

import math

import numpy as np
import pytest

import theory
from theory import laws

LENGTHS = 2.0 ** np.arange(4, 21)
LOGS = np.log(LENGTHS)
TRIALS = 80


def at_most(rate, trials=TRIALS):
    return trials * rate + 3 * math.sqrt(trials * rate)


@pytest.mark.parametrize(
    ("kl", "exponent", "log"),
    [
        (LENGTHS**-0.9, 0.9, False),
        ((1 - 10 / LENGTHS) / LENGTHS, 1.0, False),
        ((0.75 * LOGS - 0.8) / LENGTHS, 1.0, True),
        ((0.18 * LOGS - 0.15) / LENGTHS**0.5, 0.5, True),
    ],
    ids=["power", "fading correction", "log", "log, slower"],
)
def test_the_right_form_is_chosen_and_its_interval_covers_the_exponent(kl, exponent, log):
    exact = theory.law(LENGTHS, kl)
    assert (exact.log, exact.exponent) == (log, pytest.approx(exponent, abs=1e-3))
    draws = kl * (1 + 0.01 * np.random.default_rng(0).normal(size=(TRIALS, len(kl))))
    for stderr in (0.01 * kl, 0.0):
        fits = [theory.law(LENGTHS, draw, stderr) for draw in draws]
        assert sum(fit.log != log for fit in fits) <= at_most(0.01)
        missed = sum(not fit.low < exponent < fit.high for fit in fits)
        assert missed <= at_most(0.05 + 0.01)  # the interval's own rate, and that of the wrong form


def test_the_fitted_formula_is_the_one_that_made_the_losses():
    fit = theory.law(LENGTHS, (0.75 * LOGS - 0.8) / LENGTHS)
    assert (fit.slope, fit.constant) == pytest.approx((0.75, -0.8), rel=0.005)
    assert str(theory.law(LENGTHS, 3.3 / LENGTHS)) == "3.3/T^1.0000"
    polynomial = laws.log_polynomial(LENGTHS, (2 * LOGS**2 + 5) / LENGTHS**0.4, 0.0, 0.4, 2)
    assert polynomial.coefficients.value == pytest.approx([2, 0, 5], abs=1e-8)


def test_too_few_lengths_show_no_logarithm_and_a_zero_loss_no_law():
    assert not theory.law(LENGTHS[:4], LOGS[:4] / LENGTHS[:4]).log
    assert math.isnan(theory.law(LENGTHS, np.zeros(17)).exponent)


def test_the_exponents_interval_covers_the_truth():
    rng, kl = np.random.default_rng(0), LENGTHS**-0.8
    fits = [theory.exponent(LENGTHS, kl * (1 + 0.02 * rng.normal(size=17)), 0.02 * kl) for _ in range(400)]
    assert sum(not fit.low < 0.8 < fit.high for fit in fits) <= at_most(0.05, 400)
    assert np.mean([fit.high - fit.low for fit in fits]) < 0.03

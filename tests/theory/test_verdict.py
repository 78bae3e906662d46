"""The verdict's rules, and its size and power on simulated losses."""

from collections import Counter

import numpy as np
import pytest

import theory

FIVE = 2.0 ** np.arange(4, 21, 4)
SHORT, LONG = 2.0 ** np.arange(4, 11), 2.0 ** np.arange(4, 21)
SHAPE = theory.bound_shape(LONG, 0.3)
TRIALS = 300


def verdicts(lengths, kl, stderr):
    draws = kl + stderr * np.random.default_rng(0).normal(size=(TRIALS, len(lengths)))
    return Counter(theory.judge(lengths, draw, 0.3, stderr=stderr).verdict for draw in draws)


def at_most(rate):
    """The count that a true `rate` passes only by three standard errors."""
    return TRIALS * rate + 3 * np.sqrt(TRIALS * rate)


@pytest.mark.parametrize(
    ("kl", "stderr"),
    [(SHAPE, 0.01 * SHAPE), (SHAPE, 0.1 * SHAPE), (3.3 / LONG, 0.33 / LONG), (3.3 / LONG, 0.002)],
    ids=["on the bound", "on the bound, noisy", "sharp rate", "sharp rate, lost in noise"],
)
def test_losses_that_obey_the_bound_hold(kl, stderr):
    assert TRIALS - verdicts(LONG, kl, stderr)["holds"] <= at_most(0.01)


@pytest.mark.parametrize(
    "kl",
    [
        3.3 / LONG + 0.02,
        np.r_[5.0, np.full(16, 0.2)],
        np.maximum(3.3 / LONG, 1e-4 * LONG**0.2),
        np.r_[5.0, LONG[1:] ** -0.1],
    ],
    ids=["a floor", "constant after one point", "rising", "too slow after one point"],
)
def test_losses_that_no_constant_serves_are_violated(kl):
    judgement = theory.judge(LONG, kl, 0.3)
    assert (judgement.verdict, judgement.reason) == ("violated", "rising")
    assert TRIALS - verdicts(LONG, kl, 0.03 * kl)["violated"] <= at_most(0.01)


@pytest.mark.parametrize("lengths", [SHORT, LONG], ids=["short", "long"])
@pytest.mark.parametrize(("first", "stderr"), [(0.2, 0.02), (0.2, 0.06), (0.2, 0.2), (5.0, 0.02), (5.0, 0.04)])
def test_a_loss_that_does_not_fall_does_not_hold_at_any_noise(lengths, first, stderr):
    kl = np.r_[first, np.full(len(lengths) - 1, 0.2)]
    assert theory.judge(lengths, kl, 0.3, stderr=stderr).verdict != "holds"
    assert verdicts(lengths, kl, stderr)["holds"] <= at_most(0.01)


def test_an_exact_control_gets_the_trained_models_slack():
    judgement = theory.judge(SHORT, np.full(7, 0.2), 0.3, stderr=0.02, untrained=np.full(7, 0.2))
    assert (judgement.verdict, judgement.reason) == ("vacuous", "control")


@pytest.mark.parametrize(("errors", "verdict"), [(2.9, "holds"), (3.1, "violated")])
def test_the_threshold_is_three_standard_errors(errors, verdict):
    kl, stderr = 2 * np.log(FIVE + 1) / (FIVE + 1) ** 0.3, np.array([0, 0, 0, 1e-3, 0])
    judgement = theory.judge(FIVE, kl + errors * stderr, 0.3, stderr=stderr)
    assert (judgement.verdict, judgement.constant) == (verdict, pytest.approx(2))


def test_the_constant_comes_from_the_shorter_half_rounded_up():
    shape = theory.bound_shape(FIVE, 0.3)
    assert theory.judge(FIVE, shape * [1, 1, 5, 4, 4], 0.3).verdict == "holds"
    assert theory.judge(FIVE, shape * [1, 1, 1, 5, 1], 0.3).worst_length == 2**16


def test_the_largest_c_is_the_one_that_made_the_losses():
    assert theory.largest_c(FIVE, theory.bound_shape(FIVE, 0.3, 2.5), 0.3) == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_largest_c_is_where_the_verdict_turns(seed):
    rng = np.random.default_rng(seed)
    kl = LONG ** -rng.uniform(0.3, 1.2) * np.r_[30.0, 1 + 0.02 * rng.normal(size=16)]
    largest = theory.largest_c(LONG, kl, 0.3, 0.02 * kl)
    found = [theory.judge(LONG, kl, 0.3, c, 0.02 * kl).verdict for c in (largest, largest + 0.01)]
    assert found == ["holds", "violated"]


@pytest.mark.parametrize(
    ("lengths", "kl", "message"),
    [
        ([4, 8, 16], [3, 2, 1], "at least 4"),
        ([8, 4, 16, 32], [1] * 4, "rising"),
        (FIVE, -FIVE, "add log"),
        (FIVE, [1], "one kl"),
    ],
)
def test_bad_losses_are_refused(lengths, kl, message):
    with pytest.raises(ValueError, match=message):
        theory.judge(lengths, kl, 0.3)

import math

import pytest

import theory


def test_four_contexts_are_widest_at_equal_angles():
    weights, margin = theory.widest_margin(2, 2)
    assert weights[1] / weights[0] == pytest.approx(math.tan(math.pi / 6), abs=1e-4)
    assert margin == pytest.approx(1 - math.cos(math.pi / 6), abs=1e-5)
    assert theory.margin([0.5, 0.5], 2) == pytest.approx(0, abs=1e-15)

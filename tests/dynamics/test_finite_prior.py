from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from dynamics import FinitePrior

EXACT = [[Fraction(1, 4), Fraction(3, 4)], [Fraction(1), Fraction(0)]]
KERNEL = np.array(EXACT, dtype=float)
FRAME = pd.DataFrame(KERNEL, ["u", "v"], ["u", "v"])


@pytest.mark.parametrize(
    "kernel",
    [
        EXACT,
        sympy.Matrix(EXACT),
        sparse.csr_array(KERNEL),
        sparse.coo_matrix(KERNEL),
        FRAME[["v", "u"]],
        FRAME.astype("Float64"),
        (4 * FRAME).astype("Int64"),
        pd.DataFrame(KERNEL)[[1, 0]],
        pd.crosstab(pd.Series(list("uuuuv")), pd.Series(list("uvvvu")), margins=True),
        [[0.25, 0.75], [1, 1 - 0.8 - 0.2]],
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_other_containers_give_the_same_kernel_alone_and_in_a_list(kernel):
    assert FinitePrior(kernel).kernels.tolist() == [KERNEL.tolist()]
    assert FinitePrior([kernel, kernel]).kernels.tolist() == [KERNEL.tolist()] * 2


def test_frames_in_a_list_follow_the_first():
    prior = FinitePrior([FRAME, FRAME.loc[["v", "u"], ["v", "u"]]])
    assert (prior.labels, prior.kernels.tolist()) == (("u", "v"), [KERNEL.tolist()] * 2)


def test_kernels_are_drawn_by_weight_and_those_of_none_are_dropped():
    prior = FinitePrior([KERNEL, np.eye(2), KERNEL[::-1]], [Fraction(1, 2), 0, Fraction(3, 2)])
    assert prior.weights.tolist() == [0.25, 0.75]
    kernels, kept = prior.transform((np.arange(8)[:, None] + 0.5) / 8)
    assert kernels[kept].tolist() == [KERNEL.tolist()] * 2 + [KERNEL[::-1].tolist()] * 6


@given(st.integers(2, 30), st.sampled_from(["%.3f", "%.6f", "%.3g", "%.7g"]), st.sampled_from([1, 100]), st.integers(0))
def test_any_rounding_is_normalised(states, form, total, seed):
    kernel = np.random.default_rng(seed).dirichlet(np.full(states, 0.5), states)
    prior = FinitePrior(np.char.mod(form, total * kernel).astype(float))
    assert prior.kernels[0] == pytest.approx(kernel, abs=5e-3)
    assert prior.kernels.sum(axis=2) == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((KERNEL, [1, 1]), "one number for each"),
        (([KERNEL] * 2, [1, -1]), "negative"),
        (([KERNEL] * 2, [0, 0]), "only zeros"),
        ((FRAME.astype("Float64").where(FRAME > 0),), r"kernels\[1, 1\] is nan"),
        ((FRAME.reset_index(),), "make it the index"),
        ((FRAME.rename(columns={"v": "w"}),), "labels do not match"),
        ((pd.DataFrame(KERNEL, columns=[0, 2]),), "labels do not match"),
        (([FRAME, FRAME.rename(index={"v": "w"}, columns={"v": "w"})],), "same states"),
        ((sympy.Matrix([[sympy.Symbol("q"), 1], [1, 0]]),), "real numbers"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        FinitePrior(*arguments)

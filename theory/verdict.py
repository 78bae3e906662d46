"""Theorem 4 as a prediction: does kl stay under C·log(T+1)/(T+1)^(cγ), with C fixed on the shorter lengths?"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from theory.series import ROUNDING, Losses, checked_losses

_STANDARD_ERRORS = 3.0
_EXPLANATIONS = {
    "rising": "kl/B(T) is rising at the longest lengths, so no constant C can serve",
    "control": "an untrained model passes too, so the check shows nothing; "
    "use longer lengths, a larger c·γ or smaller errors",
    "level": "kl is not seen to fall over the longer half, so the check shows nothing; "
    "use longer lengths or smaller errors",
}


@dataclass(frozen=True)
class Judgement:
    """The verdict on one series of losses. `str` of it is a sentence.

    Attributes:
        verdict: "holds", "violated" or "vacuous".
        constant: C, the largest kl/B on the shorter half.
        bound: C·B(T) at every length, (n,).
        worst_length: the T of the longer half that is closest to passing C·B, or furthest past it.
        worst_kl: kl there, and `worst_bound` C·B there.
        reason: "under" the bound if it holds. If violated, kl is "over" the bound, or kl/B is "rising". If vacuous,
            the untrained "control" passes too, or kl is "level" within its errors.
    """

    verdict: Literal["holds", "violated", "vacuous"]
    constant: float
    bound: Floats
    worst_length: int
    worst_kl: float
    worst_bound: float
    reason: Literal["under", "over", "rising", "control", "level"] = "under"

    def __str__(self) -> str:
        if self.reason in _EXPLANATIONS:
            return f"{self.verdict}: {_EXPLANATIONS[self.reason]}"
        ratio = self.worst_kl / self.worst_bound if self.worst_bound > 0 else math.inf
        return (
            f"{self.verdict}: at T = {self.worst_length}, kl = {self.worst_kl:.4g} is {ratio:.3g} times "
            f"the bound C·B(T) = {self.worst_bound:.4g} (C = {self.constant:.4g})"
        )


def bound_shape(lengths: ArrayLike, gamma: float, c: float = 1.0) -> Floats:
    """The shape of Theorem 4's bound.

    Args:
        lengths: values of T, of any shape.
        gamma, c: the prior's γ and the theorem's constant.

    Returns:
        B(T) = log(T+1)/(T+1)^(cγ), shaped like `lengths`.
    """
    return np.log1p(lengths) * np.exp(-c * gamma * np.log1p(lengths))


def _weights(values: Floats, errors: Floats) -> tuple[Floats, float]:
    """Inverse variances, in units of the least error, and that error. Exact values get that of their rounding."""
    errors = np.maximum(errors, max(ROUNDING * abs(values).max(), 1e-300))
    return (errors.min() / errors) ** 2, errors.min()


def _final_trend(losses: Losses, shape: Floats | float = 1.0) -> int:
    """1 if kl/shape is rising at the longest lengths, -1 if it is falling, and 0 if its errors hide which.

    A line is fitted to the last 2, 4, 8, ... points, back to the end of the shorter half. The first slope that is
    beyond its error decides.
    """
    most = len(losses.kl) - losses.half + 1
    for count in sorted({min(2**power, most) for power in range(1, most.bit_length() + 1)}):
        values, errors = (losses.kl / shape)[-count:], (losses.stderr / shape)[-count:]
        weights, unit = _weights(values, errors)
        x, y = (part - np.average(part, weights=weights) for part in (np.log(losses.lengths[-count:]), values))
        if abs(slope := weights * x @ y) > _STANDARD_ERRORS * unit * math.sqrt(weights @ x**2):
            return 1 if slope > 0 else -1
    return 0


def _is_level(losses: Losses) -> bool:
    """Whether kl is clearly above 0 on the longer half, and yet not seen to fall there."""
    _, kl, stderr = losses.since(losses.half)
    weights, unit = _weights(kl, stderr)
    return float(weights @ kl) > _STANDARD_ERRORS * unit * math.sqrt(weights.sum()) and _final_trend(losses) >= 0


def _compare(losses: Losses, gamma: float, c: float) -> Judgement:
    """Whether the losses violate the bound, with no regard to controls."""
    (grid, kl, errors), half = losses, losses.half
    shape = bound_shape(grid, gamma, c)
    if shape.min() < 1e-280:
        raise ValueError(f"c·γ = {c * gamma:g} puts the bound below float64's range; use a smaller c.")
    anchor = int(np.argmax((kl / shape)[:half]))
    constant = max(float(kl[anchor] / shape[anchor]), 0.0)
    bound = constant * shape
    allowed = bound * (1 + ROUNDING) + _STANDARD_ERRORS * np.hypot(errors, errors[anchor] / shape[anchor] * shape)
    worst = half + int(np.argmax(kl[half:] / np.maximum(allowed[half:], 1e-290)))
    judgement = Judgement("holds", constant, bound, int(grid[worst]), kl[worst], bound[worst])
    if kl[worst] > allowed[worst]:
        return replace(judgement, verdict="violated", reason="over")
    return replace(judgement, verdict="violated", reason="rising") if _final_trend(losses, shape) > 0 else judgement


def judge(
    lengths: ArrayLike,
    kl: ArrayLike,
    gamma: float,
    c: float = 1.0,
    stderr: ArrayLike = 0.0,
    untrained: ArrayLike | None = None,
    untrained_stderr: ArrayLike = 0.0,
) -> Judgement:
    """Judge any model's losses against Theorem 4's bound.

    C is the largest kl/B on the shorter half of the lengths. The bound is violated if, by three standard errors, a kl
    of the longer half is over C·B or kl/B is rising at the longest lengths. Otherwise the check is vacuous if an
    untrained model with errors at least as large passes too, or if kl is above 0 and not seen to fall.

    Args:
        lengths: at least four rising values of T, (n,).
        kl: the loss at each, (n,).
        gamma, c: the prior's γ and the theorem's constant.
        stderr: the independent standard errors of `kl`, (n,) or one for all.
        untrained: the kl of a model that has learnt nothing, (n,). By default it stays at the first `kl`.
        untrained_stderr: its standard errors.

    Returns:
        The verdict, its reason and the fitted bound.

    Example:
        >>> import numpy as np, theory
        >>> lengths = 2.0 ** np.arange(4, 21)
        >>> [theory.judge(lengths, 3.3 / lengths + floor, gamma=0.3).verdict for floor in (0.0, 0.02)]
        ['holds', 'violated']
    """
    gamma, c = checks.real("gamma", gamma, above=0), checks.real("c", c, above=0)
    losses = checked_losses(lengths, kl, stderr)
    flat = np.full_like(losses.kl, max(losses.kl[0], ROUNDING))
    control = checked_losses(lengths, flat if untrained is None else untrained, untrained_stderr)
    judgement = _compare(losses, gamma, c)
    if judgement.verdict == "violated":
        return judgement
    if _compare(control._replace(stderr=np.maximum(control.stderr, losses.stderr)), gamma, c).verdict == "holds":
        return replace(judgement, verdict="vacuous", reason="control")
    return replace(judgement, verdict="vacuous", reason="level") if _is_level(losses) else judgement


def assert_bound(
    lengths: ArrayLike,
    kl: ArrayLike,
    gamma: float,
    c: float = 1.0,
    stderr: ArrayLike = 0.0,
    untrained: ArrayLike | None = None,
    untrained_stderr: ArrayLike = 0.0,
) -> Judgement:
    """`judge` as an assertion, for tests.

    Args:
        lengths, kl, gamma, c, stderr, untrained, untrained_stderr: as for `judge`.

    Returns:
        The judgement, if its verdict is "holds".

    Raises:
        AssertionError: otherwise. It says why, and where.
    """
    __tracebackhide__ = True
    judgement = judge(lengths, kl, gamma, c, stderr, untrained, untrained_stderr)
    if judgement.verdict != "holds":
        raise AssertionError(f"Theorem 4's bound with c = {c:g}, γ = {gamma:g} is {judgement}")
    return judgement


def largest_c(lengths: ArrayLike, kl: ArrayLike, gamma: float, stderr: ArrayLike = 0.0) -> float:
    """How strong a bound the losses allow.

    Args:
        lengths, kl, gamma, stderr: as for `judge`.

    Returns:
        The largest c, to 0.01 and up to 10/γ, at which `judge` does not say "violated"; 0 if there is none.
    """
    losses, low, high = checked_losses(lengths, kl, stderr), 0.0, 10 / checks.real("gamma", gamma, above=0)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if _compare(losses, gamma, middle).verdict == "holds" else (low, middle)
    return low

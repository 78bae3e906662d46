"""Theorem 4 as a prediction: does kl stay under C·log(T+1)/(T+1)^(cγ), with C fixed on the shorter lengths?"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats

FEWEST_LENGTHS = 4
_STANDARD_ERRORS = 3.0
_ROUNDING = 1e-12


class Exponent(NamedTuple):
    """The r of kl ∝ T^-r over the longer half of the lengths, and a 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Judgement:
    """The verdict on one series of losses.

    Attributes:
        verdict: "violated" if kl passes C·B(T) by three standard errors on the longer half; "vacuous" if it does
            not but neither does an untrained model; else "holds".
        constant: C, the largest kl/B on the shorter half.
        bound: C·B(T) at every length.
        worst_length: the T of the longer half that is closest to a violation, or furthest into one.
        worst_kl: kl there, and `worst_bound` C·B there.
    """

    verdict: Literal["holds", "violated", "vacuous"]
    constant: float
    bound: Floats
    worst_length: int
    worst_kl: float
    worst_bound: float

    def __str__(self) -> str:
        if self.verdict == "vacuous":
            return (
                "vacuous: an untrained model passes too, so the check shows nothing; use longer lengths or a larger c·γ"
            )
        ratio = self.worst_kl / self.worst_bound if self.worst_bound > 0 else math.inf
        return (
            f"{self.verdict}: at T = {self.worst_length}, kl = {self.worst_kl:.4g} is {ratio:.3g} times "
            f"the bound C·B(T) = {self.worst_bound:.4g} (C = {self.constant:.4g})"
        )


def bound_shape(lengths: ArrayLike, gamma: float, c: float = 1.0) -> Floats:
    """B(T) = log(T+1)/(T+1)^(cγ)."""
    return np.log1p(lengths) * np.exp(-c * gamma * np.log1p(lengths))


def checked_lengths(lengths: ArrayLike) -> Floats:
    """`lengths`, which must be enough, and rise."""
    grid = checks.finite_array("lengths", lengths)
    if grid.ndim != 1 or len(grid) < FEWEST_LENGTHS or grid[0] < 1 or (np.diff(grid) <= 0).any():
        raise ValueError(f"lengths is {grid.tolist()}; give at least {FEWEST_LENGTHS} rising lengths, from 1 up.")
    return grid


def _series(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike) -> tuple[Floats, Floats, Floats, int]:
    """Checked lengths, losses and errors, and the size of the shorter half."""
    grid, losses, errors = (
        checked_lengths(lengths),
        checks.finite_array("kl", kl),
        checks.finite_array("stderr", stderr),
    )
    if losses.shape != grid.shape or errors.shape not in ((), grid.shape) or (errors < 0).any():
        raise ValueError(f"Give one kl and one non-negative stderr for each of the {len(grid)} lengths.")
    if (losses < -_STANDARD_ERRORS * errors - _ROUNDING).any():
        raise ValueError("kl is negative, which it cannot be; if this is the excess L - L*, add log(1 + S·eps).")
    return grid, losses, np.broadcast_to(errors, grid.shape), math.ceil(len(grid) / 2)


def _compare(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike, gamma: float, c: float) -> Judgement:
    grid, losses, errors, half = _series(lengths, kl, stderr)
    shape = bound_shape(grid, gamma, c)
    if shape.min() < 1e-280:
        raise ValueError(f"c·γ = {c * gamma:g} puts the bound below float64's range; use a smaller c.")
    anchor = int(np.argmax((losses / shape)[:half]))
    constant = max(float(losses[anchor] / shape[anchor]), 0.0)
    bound = constant * shape
    allowed = bound * (1 + _ROUNDING) + _STANDARD_ERRORS * np.hypot(errors, errors[anchor] / shape[anchor] * shape)
    worst = half + int(np.argmax(losses[half:] / np.maximum(allowed[half:], 1e-290)))
    violated = losses[worst] > allowed[worst]
    return Judgement(
        "violated" if violated else "holds", constant, bound, int(grid[worst]), losses[worst], bound[worst]
    )


def judge(
    lengths: ArrayLike,
    kl: ArrayLike,
    gamma: float,
    c: float = 1.0,
    stderr: ArrayLike = 0.0,
    untrained: ArrayLike | None = None,
    untrained_stderr: ArrayLike = 0.0,
) -> Judgement:
    """Judge losses `kl`, from any model, at rising `lengths`.

    `untrained` is the kl of a model that has learnt nothing. The default is a loss that does not fall with T.
    """
    gamma, c = checks.real("gamma", gamma, above=0), checks.real("c", c, above=0)
    judgement = _compare(lengths, kl, stderr, gamma, c)
    flat = np.ones(np.shape(lengths)) if untrained is None else untrained
    control = _compare(lengths, flat, untrained_stderr, gamma, c)
    return replace(judgement, verdict="vacuous") if judgement.verdict == control.verdict == "holds" else judgement


def assert_bound(
    lengths: ArrayLike,
    kl: ArrayLike,
    gamma: float,
    c: float = 1.0,
    stderr: ArrayLike = 0.0,
    untrained: ArrayLike | None = None,
    untrained_stderr: ArrayLike = 0.0,
) -> Judgement:
    """`judge`, raising an AssertionError that says where and by how much unless the verdict is "holds"."""
    __tracebackhide__ = True
    judgement = judge(lengths, kl, gamma, c, stderr, untrained, untrained_stderr)
    if judgement.verdict != "holds":
        raise AssertionError(f"Theorem 4's bound with c = {c:g}, γ = {gamma:g} is {judgement}")
    return judgement


def largest_c(lengths: ArrayLike, kl: ArrayLike, gamma: float, stderr: ArrayLike = 0.0) -> float:
    """The largest c, to 0.01 and up to 10/γ, for which the losses do not violate the bound."""
    low, high = 0.0, 10 / gamma
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if _compare(lengths, kl, stderr, gamma, middle).verdict == "holds" else (low, middle)
    return low


def exponent(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike = 0.0) -> Exponent:
    """A least-squares slope in log-log. The interval covers both the errors of kl and its scatter about the line."""
    from scipy import special

    grid, losses, errors, half = _series(lengths, kl, stderr)
    if (losses[half:] <= 0).any():
        return Exponent(math.nan, math.nan, math.nan)
    x, y = (np.log(values[half:]) - np.log(values[half:]).mean() for values in (grid, losses))
    slope, freedom = x @ y / (x @ x), len(x) - 2
    width = special.ndtri(0.975) * np.linalg.norm(x * errors[half:] / losses[half:]) / (x @ x)
    if freedom:
        scatter = np.linalg.norm(y - slope * x) / np.sqrt(freedom * (x @ x))
        width = max(width, special.stdtrit(freedom, 0.975) * scatter)
    return Exponent(float(-slope), float(-slope - width), float(-slope + width))

"""How kl falls with T: a power, with or without a factor log T."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.averaging import Value
from theory.series import Losses, checked_losses

_SHORTEST = 256
"""Shorter lengths are left out of a law, unless they belong to the longer half."""
_LEVEL = 0.01
_LEAST_ERROR = 1e-3
"""No kl is taken to follow a law more closely than this."""
_LEAST_LOG_SHARE = 1 / 3
"""The least part of A·log T + B that A·log T must make up at the longest length."""
_FADING_POWERS = (0.25, 0.5, 1.0)


class Exponent(NamedTuple):
    """The r of kl ∝ T^-r over the longer half of the lengths, and a 95% interval."""

    value: float
    low: float
    high: float


class Law(NamedTuple):
    """kl ≈ (slope·log T + constant)/T^exponent. `str` of it is that formula.

    Attributes:
        exponent: r, with a 95% interval from `low` to `high`.
        log: whether kl has a factor log T. If not, `slope` is 0.
        slope: A, and `constant` B or K.
    """

    exponent: float
    log: bool
    low: float
    high: float
    slope: float
    constant: float

    def __str__(self) -> str:
        factor = f"({self.slope:.3g}·log T {'-' if self.constant < 0 else '+'} {abs(self.constant):.3g})"
        return f"{factor if self.log else format(self.constant, '.4g')}/T^{self.exponent:.4f}"


class _Fit(NamedTuple):
    """Weighted lines through log(kl/factor) against log T, one for each of some factors."""

    exponent: Floats
    log_scale: Floats
    misfit: Floats
    variance: float
    """That of an exponent."""


def exponent(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike = 0.0) -> Exponent:
    """The least-squares slope of log kl against log T, on the longer half. `law` also allows for a factor log T.

    Args:
        lengths: at least four rising values of T, (n,).
        kl: the loss at each, (n,).
        stderr: its standard errors, (n,) or one for all.

    Returns:
        The exponent, with an interval that covers both the errors and the scatter about the line; NaN if a kl is 0.
    """
    from scipy import special

    losses = checked_losses(lengths, kl, stderr)
    grid, values, errors = losses.since(losses.half)
    if (values <= 0).any():
        return Exponent(math.nan, math.nan, math.nan)
    x, y = (np.log(part) - np.log(part).mean() for part in (grid, values))
    slope, freedom = x @ y / (x @ x), len(x) - 2
    width = special.ndtri(0.975) * np.linalg.norm(x * errors / values) / (x @ x)
    if freedom:
        scatter = np.linalg.norm(y - slope * x) / np.sqrt(freedom * (x @ x))
        width = max(width, special.stdtrit(freedom, 0.975) * scatter)
    return Exponent(float(-slope), float(-slope - width), float(-slope + width))


def _long(losses: Losses) -> Losses:
    """The losses that a law is fitted to, with errors of at least `_LEAST_ERROR`."""
    grid, kl, stderr = losses.since(min(losses.half, int(np.searchsorted(losses.lengths, _SHORTEST))))
    return Losses(grid, kl, np.hypot(stderr, _LEAST_ERROR * kl))


def _fit(losses: Losses, factors: Floats) -> _Fit:
    x, y, weights = np.log(losses.lengths), np.log(losses.kl / factors), losses.kl / losses.stderr
    line, covariance = np.polyfit(x, y.T, 1, w=weights, cov="unscaled")
    misfit = (y - np.outer(line[0], x) - line[1, :, None]) ** 2 @ weights**2
    return _Fit(-line[0], line[1], misfit, float(covariance[0, 0, 0]))


def _threshold(misfit: float, freedom: int, tail: float) -> float:
    """The rise in χ² that one parameter passes, in one direction, with chance `tail`.

    Where the best fit's `misfit` shows that the stated errors are too small, its scatter takes their place.
    """
    from scipy import special

    if freedom < 1:
        return special.ndtri(tail) ** 2
    if special.chdtrc(freedom, misfit) > _LEVEL:
        return special.ndtri(tail) ** 2 * max(1.0, misfit / freedom)
    return special.stdtrit(freedom, tail) ** 2 * misfit / freedom


def _fading_misfits(losses: Losses) -> tuple[float, float]:
    """The least χ² of a power with a correction that fades, K·(1 - D/T^δ)/T^r: for any r, and for r = 1."""
    fades = [(losses.lengths[0] / losses.lengths) ** power for power in _FADING_POWERS]
    fits = _fit(losses, 1 - np.multiply.outer(np.linspace(0, 0.9, 2000), fades).reshape(-1, len(losses.kl)))
    return fits.misfit.min(), (fits.misfit + (fits.exponent - 1) ** 2 / fits.variance).min()


def _pure_power(losses: Losses) -> Law:
    fit = _fit(losses, np.ones((1, len(losses.kl))))
    power, width = (
        float(fit.exponent[0]),
        math.sqrt(_threshold(fit.misfit[0], len(losses.kl) - 2, 0.025) * fit.variance),
    )
    return Law(power, False, power - width, power + width, 0.0, math.exp(fit.log_scale[0]))


def law(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike = 0.0) -> Law:
    """Choose between kl = K/T^r and kl = (A·log T + B)/T^r, from the lengths of 256 and more.

    A factor log T bends log kl against log T, but so does a correction that fades. So it is reported only if a
    likelihood-ratio test at the 1% level prefers it both to a pure power and to 1/T with such a correction, and does
    not prefer another power with one. `log` is False also where the errors are too large to show it.

    Args:
        lengths, kl, stderr: as for `exponent`. The errors are taken to be independent.

    Returns:
        The chosen law. A pure power is fitted to the longer half alone. The numbers are NaN if a kl is 0.

    Example:
        >>> import numpy as np, theory
        >>> lengths = 2.0 ** np.arange(4, 21)
        >>> fit = theory.law(lengths, (0.75 * np.log(lengths) - 0.8) / lengths)
        >>> fit.log, round(fit.exponent, 3), round(fit.slope, 2)
        (True, 1.0, 0.75)
    """
    every = checked_losses(lengths, kl, stderr)
    losses = _long(every)
    if (losses.kl <= 0).any():
        return Law(math.nan, False, math.nan, math.nan, math.nan, math.nan)
    pure, x, freedom = _pure_power(losses.since(every.half - len(every.kl))), np.log(losses.lengths), len(losses.kl) - 3
    if freedom < 0:
        return pure
    slopes = np.geomspace(_LEAST_LOG_SHARE / x[-1], 0.99 / (x[-1] - x[0]), 20_000 // math.isqrt(len(x)))
    fits = _fit(losses, 1 + np.outer(slopes, x - x[-1]))
    best = fits.misfit.argmin()
    least, (fading, sharp) = fits.misfit[best], _fading_misfits(losses)
    simpler = min(_fit(losses, np.ones((1, len(x)))).misfit[0], sharp)
    if simpler - least <= _threshold(least, freedom, _LEVEL) or least - fading > _threshold(fading, freedom, _LEVEL):
        return pure
    room = least + _threshold(least, freedom, 0.025) - fits.misfit
    centres, widths = fits.exponent[room >= 0], np.sqrt(room[room >= 0] * fits.variance)
    scale, interval = math.exp(fits.log_scale[best]), (float(min(centres - widths)), float(max(centres + widths)))
    slope = scale * float(slopes[best])
    return Law(float(fits.exponent[best]), True, *interval, slope, scale - slope * float(x[-1]))


class LogPolynomial(NamedTuple):
    """kl ≈ P(log T)/T^r for a given r.

    Attributes:
        coefficients: those of P, highest power first, with errors that also cover the scatter about the fit.
        misfit: χ², on `freedom` degrees of freedom.
    """

    coefficients: Value
    misfit: float
    freedom: int


def log_polynomial(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike, power: float, logs: int) -> LogPolynomial:
    """Fit T^power·kl by a polynomial in log T of degree `logs`, on the lengths that `law` uses."""
    losses = _long(checked_losses(lengths, kl, stderr))
    freedom = len(losses.kl) - 1 - checks.integer("logs", logs, 0, len(losses.kl) - 1)
    x, (values, errors) = np.log(losses.lengths), np.array(losses[1:]) * losses.lengths**power
    coefficients, covariance = np.polyfit(x, values, logs, w=1 / errors, cov="unscaled")
    misfit = float((((np.polyval(coefficients, x) - values) / errors) ** 2).sum())
    spread = np.sqrt(np.diagonal(covariance) * max(1.0, misfit / max(freedom, 1)))
    return LogPolynomial(Value(coefficients, spread), misfit, freedom)

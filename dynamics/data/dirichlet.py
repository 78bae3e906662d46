"""Dirichlet rows from uniform numbers, by quantiles, so that Sobol points can drive them."""

import math
from functools import lru_cache

import numpy as np

from dynamics._support.arrays import Floats, Integers

SMALLEST_ENTRY = 1e-300
"""Dirichlet draws are held above this, so that no transition underflows to an impossible one."""
_REACH, _PIECES = 37.0, 8191


def _spline(alpha: float) -> Floats:
    """logit(u) → log of the Gamma(α) quantile, as cubics on even pieces: good to about 1e-9, and cannot underflow."""
    from scipy import interpolate, special

    logits = np.linspace(-_REACH, _REACH, _PIECES + 1)
    lower, upper = special.expit(logits), special.expit(-logits)
    quantile = np.where(logits < 0, special.gammaincinv(alpha, lower), special.gammainccinv(alpha, upper))
    small = (special.log_expit(logits) + math.lgamma(alpha + 1)) / alpha
    values = np.where(quantile > 1e-20, np.log(np.maximum(quantile, 1e-20)), small)
    return interpolate.CubicSpline(np.arange(_PIECES + 1), values).c


@lru_cache(maxsize=16)
def _splines(alphas: tuple[float, ...]) -> Floats:
    """The pieces for each of `alphas`, end to end."""
    return np.hstack([_spline(alpha) for alpha in alphas])


def by_gammas(uniforms: Floats, alphas: tuple[float, ...], which: Integers | int = 0) -> Floats:
    """Rows along the first axis, in which each entry has the concentration `alphas[which]`."""
    from scipy import special

    place = (np.log(uniforms / (1 - uniforms)) + _REACH) * (_PIECES / (2 * _REACH))
    piece = place.astype(np.intp).clip(0, _PIECES - 1)  # SciPy's own evaluation would search for it
    place -= piece
    piece += _PIECES * which
    highest, *lower = _splines(alphas)
    logs = highest.take(piece)
    for coefficients in lower:
        logs *= place
        logs += coefficients.take(piece)
    return np.maximum(special.softmax(logs, axis=0), SMALLEST_ENTRY)


def by_sticks(uniforms: Floats) -> Floats:
    """Flat rows along the first axis. Stick breaking has a closed form, and needs one number fewer."""
    entries, left = np.empty((len(uniforms) + 1, *uniforms.shape[1:])), np.ones(uniforms.shape[1:])
    for column, draw in enumerate(uniforms):
        kept = left * draw ** (1 / (len(uniforms) - column))
        entries[column], left = left - kept, kept
    entries[-1] = left
    return np.maximum(entries, SMALLEST_ENTRY, out=entries)

"""What the derivations accept. Nothing here imports SymPy, so a refusal is instant."""

import math
from fractions import Fraction
from typing import Any

from dynamics._support import checks
from dynamics.data.problem import Query

MAX_SEQUENCES = 243
MAX_LAGS = 32
MAX_ALPHA = 100
MAX_CHAIN_ALPHA = 8
MAX_DENOMINATOR = 100


def query(value: Any) -> str:
    """The law of the query token."""
    return checks.choice("query", value, Query)


def alpha(value: Any) -> Fraction:
    """The Dirichlet concentration as a simple fraction."""
    number = checks.real("alpha", value, above=0)
    fraction = Fraction(number).limit_denominator(MAX_DENOMINATOR)
    if fraction > MAX_ALPHA or not math.isclose(fraction, number, rel_tol=1e-12):
        raise ValueError(
            f"alpha is {value!r}; exact results need a simple fraction, so give one of at most {MAX_ALPHA} "
            f"whose denominator is at most {MAX_DENOMINATOR}, such as 0.5."
        )
    return fraction


def eps(value: Any, length: int) -> Fraction:
    """The smoothing ε as the decimal that was written, or 1/(T+1) for None."""
    return Fraction(1, length + 1) if value is None else Fraction(str(checks.real("eps", value, above=0)))


def population(states: Any, length: Any, window: Any) -> tuple[int, int, int]:
    """S, T and J for a sum over all sequences."""
    states, length = checks.integer("states", states, 2), checks.integer("length", length, 1)
    if max(states, length) > MAX_SEQUENCES or states ** (length + 1) > MAX_SEQUENCES:
        raise ValueError(
            f"{states} states at length {length} make {states}^{length + 1} sequences, and the exact loss lists at "
            f"most {MAX_SEQUENCES}; lower states or length, or get numbers from `induction gradient`."
        )
    return states, length, length if window is None else checks.integer("window", window, 0, length)


def signals(lags: Any, concentration: Any, law: Any) -> tuple[int, Fraction, str]:
    """The last lag, α and the query for the exact signals of two states."""
    lags, fraction, law = checks.integer("lags", lags, 0, MAX_LAGS), alpha(concentration), query(law)
    if law == "chain" and (fraction.denominator != 1 or fraction > MAX_CHAIN_ALPHA):
        raise ValueError(
            f"alpha is {concentration!r}; with the chain query the exact signals need a whole alpha of at most "
            f"{MAX_CHAIN_ALPHA}. Change it, use the uniform query, or get numbers from theory.lag_signals."
        )
    return lags, fraction, law

"""The lag signals of two states in closed form, and their exact means over Dirichlet rows."""

from typing import Any

from sympy import Dummy, Expr, Integer, Rational, Symbol, cancel, factor

from . import arguments
from .derivation import Derivation, Step, say
from .dirichlet import SWITCHES, TWO_STATES, two_state_mean
from .equations import Equations
from .inputs import bind
from .notation import Mean, P, g, j, mu, pi
from .stage1 import stage1_flow

eigenvalue = Symbol("lambda", real=True)


def _per_kernel(query: str) -> tuple[Expr, Expr]:
    """The second eigenvalue λ, and g_j for any j in terms of it, from the general signal of stage 1."""
    vectors, values = TWO_STATES.diagonalize()
    (second,) = set(values.diagonal()) - {1}
    power = Dummy("power")
    matrix = vectors * values.xreplace({second: power}) * vectors.inv()
    general = stage1_flow(query)
    unroll = general.definitions.unroller({**bind({"pi": TWO_STATES}), P: lambda _, row, column: matrix[row, column]})
    reduced = factor(cancel(unroll(general.printed("signal")) / second))
    return second, (reduced * eigenvalue).xreplace({power: eigenvalue**j}).powsimp()


def two_state_signals(lags: int = 5, alpha: Any = 1, query: str = "uniform") -> Derivation:
    """The exact signals g_0..g_lags for S = 2 and Dirichlet(α) rows.

    Args:
        lags: the last lag.
        alpha: the concentration, a simple fraction or a symbol. The chain's query needs a whole number.
        query: the law of x_T, "uniform" or "chain".

    Returns:
        The results `signal`, g_j of one kernel, and the family `g` of lags + 1 prior means. Those are rational for the
        uniform query, and rational combinations of 1 and log 2 for the chain's.

    Example:
        >>> from theory import symbolic
        >>> symbolic.two_state_signals(lags=3)["g"]
        (0, 1/12, 0, 1/30)
    """
    lags, fraction, query = arguments.signals(lags, alpha, query)
    second, signal = _per_kernel(query)
    explicit = [signal.xreplace({eigenvalue: second, j: Integer(lag)}) for lag in range(lags + 1)]
    means = [two_state_mean(item, Rational(fraction)) for item in explicit]

    unroll = Equations().unroller(bind({"pi": TWO_STATES}))
    averaging = say("Its exact mean over independent Dirichlet({}) rows is, lag by lag,", Rational(fraction))
    steps = (
        Step(pi[0, 1], unroll(pi[0, 1]), "A kernel on two states is its two switching probabilities."),
        Step(pi[1, 0], unroll(pi[1, 0])),
        Step(mu[0], unroll(mu[0]), "Its stationary law and its second eigenvalue follow."),
        Step(eigenvalue, second),
        Step(g[j], signal, f"Diagonalise it in the signal of stage 1, with the {query} query.", "signal"),
        *(Step(Mean(g[lag]), mean, "" if lag else averaging, f"g[{lag}]") for lag, mean in enumerate(means)),
    )
    switches = zip(SWITCHES, (pi[0, 1], pi[1, 0]), strict=True)
    return Derivation("The exact lag signals of two states", steps, Equations([(eigenvalue, second), *switches]))

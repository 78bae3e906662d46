"""Averages over the tokens of a stationary Markov chain, for any S."""

from sympy import Dummy, Expr, Integer, Sum

from dynamics._support import checks
from dynamics.data.problem import Start

from . import arguments
from .derivation import Step, say
from .notation import STATES, P, S, T, j, mu, pi, q, r, s, t, w, x
from .sums import Facts, substitute, tidy


def over_states(expr: Expr, index: Expr) -> Sum:
    """The sum of `expr` over the state `index`."""
    return Sum(expr, (index, 0, S - 1))


def _laws() -> Facts:
    """Every row of π and of its powers sums to 1, as does μ, and μπ = μ."""
    index = Dummy("index", integer=True)
    facts = {over_states(mu[index], index): Integer(1)}
    for state in (*STATES, x[T]):
        facts[over_states(pi[state, index], index)] = facts[over_states(P[j, state, index], index)] = Integer(1)
        facts[over_states(mu[index] * pi[index, state], index)] = mu[state]
    return facts


LAWS = _laws()


def pair_mean(expr: Expr, position: Expr, lag: Expr) -> Expr:
    """The stationary mean of `expr`, a function of the token at `position` and of the one `lag` steps before it."""
    move = pi[w, r] if lag == 1 else P[lag, w, r]
    pair = substitute(expr, {x[position - lag]: w, x[position]: r})
    return tidy(over_states(mu[w] * over_states(move * pair, r), w), LAWS)


def first_law(start: str, state: Expr) -> Expr:
    """The chance that x_0 is `state`."""
    return 1 / S if checks.choice("start", start, Start) == "uniform" else mu[state]


def query_law(query: str) -> Step:
    """The step that defines q."""
    law = 1 / S if arguments.query(query) == "uniform" else mu[s]
    note = say(
        "Fix a kernel, with {} in row {} and stationary law {}; the population's value is the mean over kernels. "
        f"The {query} query {{}} has the law",
        *(pi[s, t], s, mu, x[T]),
    )
    return Step(q[s], law, note)

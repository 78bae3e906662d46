"""Stage 2 at T = ∞: the flow of a, and how fast the loss falls at large times."""

import itertools
from functools import cache

from sympy import (
    Dummy,
    Eq,
    Expr,
    IndexedBase,
    Integer,
    cancel,
    exp,
    factor,
    factor_terms,
    integrate,
    log,
    oo,
    solve,
)

from . import hard_attention
from .chain import LAWS, over_states, pair_mean, query_law
from .derivation import Derivation, Step, say
from .equations import Equations, chain_rule
from .notation import C, L, Rate, T, a, eps, f, kl, m, mu, q, s, t, tau
from .sums import absorb_sign, tidy

h = IndexedBase("h", positive=True)


def _row_total(term: Expr) -> Expr:
    """The sum of `term` over the next token t, with the factors that t does not enter in front."""
    shared, varying = absorb_sign(term).as_independent(t, as_Add=False)
    return shared * over_states(varying, t)


def _leading_divergence(predicted: Expr) -> tuple[int, Expr]:
    """The lowest power of exp(-a) that survives in the query's divergence, and its coefficient."""
    small = Dummy("small", positive=True)
    rational = cancel(predicted.xreplace({a: -log(small)}))
    coefficients = (hard_attention.divergence_coefficient(rational, small, order) for order in itertools.count())
    totals = (tidy(over_states(coefficient, t), LAWS) for coefficient in coefficients)
    return next((order, factor_terms(total)) for order, total in enumerate(totals) if total != 0)


@cache
def stage2_flow(query: str = "uniform") -> Derivation:
    """Stage 2 at T = ∞ with all the weight on lag 1, for one kernel and any S.

    Args:
        query: the law of x_T, "uniform" or "chain".

    Returns:
        The exact results `prediction` (f(t) for the query s), `loss`, `flow` (da/dτ = -∂L/∂a) and `C`. At large a,
        `kl` is the divergence; at large flow time τ, `a_of_time` and `kl_of_time` follow.
    """
    law = query_law(query)
    explicit = hard_attention.prediction(lambda summand: pair_mean(summand, m, Integer(1)))
    gain = Equations([(h[s], mu[s] * (exp(a) - 1))])
    (growth,) = solve(gain[h[s]] - h[s], exp(a))
    predicted = cancel(explicit.xreplace({exp(a): growth}))

    term = hard_attention.loss_term(predicted)
    descent = factor(-chain_rule(term, Equations([(h[s], gain[h[s]].diff(a))])))

    order, coefficient = _leading_divergence(explicit)
    constant, tail = over_states(q[s] * coefficient, s), C * exp(-order * a)
    speed = -tail.diff(a)
    (path,) = solve(integrate(1 / speed, a) - tau, a)

    steps = (
        law,
        hard_attention.score(),
        Step(
            h[s],
            gain[h[s]],
            say(
                "At {} each sum over positions is a stationary mean, and {}.",
                Eq(T, oo, evaluate=False),
                Eq(eps, 0, evaluate=False),
            ),
        ),
        Step(f[t], predicted, name="prediction"),
        Step(L, -over_states(q[s] * _row_total(-term), s), "The loss and its flow are exact.", "loss"),
        Step(Rate(a), over_states(q[s] * _row_total(descent), s), name="flow"),
        Step(
            kl,
            tail,
            say("Expand the divergence from the true row in {}. For a positive kernel its first term is", exp(-a)),
            "kl",
            approximate=True,
        ),
        Step(C, constant, name="C"),
        Step(
            Rate(a),
            speed,
            say(
                "Average {} over the prior. If that mean is finite and positive, the flow separates at large times.", C
            ),
            approximate=True,
        ),
        Step(a, path, name="a_of_time", approximate=True),
        Step(kl, tail.subs(a, path), "So the rate depends on neither the prior nor the query.", "kl_of_time", True),
    )
    definitions = gain.updated((law.left, law.right), (C, constant))
    return Derivation("Stage 2 at infinite length: the flow and its rate", steps, definitions)

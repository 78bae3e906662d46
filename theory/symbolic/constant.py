"""The sharp constant K: the limit of T·kl for a trained model."""

from functools import cache

from sympy import Add, Dummy, Eq, Expr, IndexedBase, Integer, KroneckerDelta, Mul, Sum, cancel, exp, factor

from . import hard_attention
from .chain import LAWS, first_law, over_states, pair_mean, query_law
from .derivation import Derivation, Step, say
from .dirichlet import TWO_STATES, two_state_mean
from .equations import Equations
from .inputs import bind
from .notation import K, Mean, S, T, a, alpha, eps, f, kl, m, mu, o, pi, q, r, s, t, x
from .sums import absorb_sign, by_cases, tidy

visits, moves, error = IndexedBase("N", positive=True), IndexedBase("M", positive=True), IndexedBase("e", real=True)

_MATCH = KroneckerDelta(x[m - 1], s)
_COUNTED = Equations([(visits[s], _MATCH), (moves[s, t], _MATCH * KroneckerDelta(x[m], t))])


def _over_positions(summand: Expr) -> Sum:
    return Sum(summand, (m, 1, T))


def _counting_limit() -> Expr:
    """f(t) as a → ∞, in terms of the counts."""
    counts = {_over_positions(summand): name for name, summand in _COUNTED.pairs.values()}

    def total(summand: Expr) -> Expr:
        everywhere, extra = by_cases(summand, _MATCH)
        return tidy(_over_positions(everywhere + extra * _MATCH), counts)

    small = Dummy("small", positive=True)
    ratio = hard_attention.prediction(total).xreplace({exp(a): 1 / small})
    return cancel(ratio).xreplace({small: Integer(0)})


def _draw_moment(order: int) -> Expr:
    """The central moment of the indicator that one draw from row s is t."""
    return absorb_sign(factor(tidy(over_states(pi[s, r] * (KroneckerDelta(r, t) - pi[s, t]) ** order, r), LAWS)))


@cache
def sharp_constant(query: str = "uniform", start: str = "uniform") -> Derivation:
    """The limit K of T·kl with all the weight on lag 1 and a large a, for one aperiodic kernel and any S.

    Args:
        query, start: the laws of x_T and x_0.

    Returns:
        The results `prediction` (f(t) as a → ∞) and `K`; and for positive kernels `kl` (to leading order in 1/T),
        `K_positive`, and `K_dirichlet`, the mean over Dirichlet(α) rows for S = 2. ε is 1/(T+1) unless both are given.
    """
    law = query_law(query)
    counts = Equations((name, _over_positions(summand)) for name, summand in _COUNTED.pairs.values())

    small = Dummy("small", real=True)
    shifted = pi[s, t] + small * error[t]
    expansion = Add(*(hard_attention.divergence_coefficient(shifted, small, order) for order in range(3)))
    moments = {error[t] ** 2: _draw_moment(2) / visits[s], error[t]: _draw_moment(1)}
    given_visits = factor(tidy(over_states(expansion.xreplace(moments), t), LAWS))
    typical = T * pair_mean(_MATCH, m, Integer(1))
    divergence = given_visits.xreplace({visits[s]: typical})

    definitions = counts.updated((law.left, law.right), (o[s, t], Integer(0)), (eps, 1 / (T + 1)))
    scale, varying = factor(law.right * T * divergence).as_independent(mu, as_Add=False)
    constant = Mul(*Mul.make_args(scale), tidy(over_states(varying, s)))
    two_states = two_state_mean(cancel(definitions.unroller(bind({"pi": TWO_STATES}))(constant)), alpha)

    strays = first_law(start, s) + (mu[s] if query == "uniform" else 0)
    by_zeros = over_states(o[s, t], t) * ((T + 1) * eps - T * divergence / (S - 1)) + o[s, s] * T * strays / typical

    steps = (
        law,
        hard_attention.score(),
        Step(visits[s], counts[visits[s]], "Count the visits to the query's token, and the moves out of it."),
        Step(moves[s, t], counts[moves[s, t]]),
        Step(
            f[t],
            _counting_limit(),
            say("As {} grows, the model predicts their ratio. Position 0 is left out: it moves one count by 1.", a),
            "prediction",
            approximate=True,
        ),
        Step(
            kl,
            over_states(q[s] * over_states(Mean(expansion), t), s),
            say(
                "Expand the divergence in the error {} of that ratio. An {} of order {} does not enter.",
                Eq(error[t], f[t] - pi[s, t], evaluate=False),
                eps,
                1 / T,
            ),
            approximate=True,
        ),
        Step(
            Mean(error[t]),
            moments[error[t]],
            "By the Markov property the tokens that follow the visits are independent draws from the query's row.",
            approximate=True,
        ),
        Step(Mean(error[t] ** 2), moments[error[t] ** 2], approximate=True),
        Step(visits[s], typical, approximate=True),
        Step(kl, over_states(q[s] * divergence, s), name="kl", approximate=True),
        Step(
            K,
            constant,
            say("So, for a prior whose transitions stay away from 0, {} tends to the mean of", T * kl),
            "K_positive",
        ),
        Step(
            Mean(K),
            two_states,
            say("For two states and Dirichlet({}) rows, the mean of this formula is", alpha),
            "K_dirichlet",
        ),
        Step(
            K,
            constant + over_states(q[s] * by_zeros, s),
            say(
                "Let {} be 1 where {} is 0, and 0 elsewhere. Such a token has no sampling error, but it takes {} from "
                "the others. If it is the query's own token, so do the matches that are not moves of the chain: "
                "position 0, and position {} under the uniform query. For any aperiodic kernel, then,",
                *(o[s, t], pi[s, t], eps, T),
            ),
            "K",
        ),
    )
    return Derivation("The sharp constant K", steps, definitions)

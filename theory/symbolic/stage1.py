"""Stage 1 at small a and large T: the lag signals g_j and the explicit flow of p."""

from functools import cache

from sympy import Eq, Expr, Integer, Sum

from .chain import LAWS, over_states, pair_mean, query_law
from .derivation import Derivation, Step, say
from .equations import chain_rule
from .gradients import layer1_slopes, sequence_gradients
from .notation import (
    A,
    D,
    L,
    P,
    Partial,
    Rate,
    T,
    a,
    b,
    d,
    ell,
    eps,
    f,
    g,
    j,
    k,
    m,
    mu,
    n,
    p,
    pi,
    q,
    r,
    s,
    t,
    tau,
    u,
    v,
    x,
    y,
    z,
)
from .sums import gather, peel, substitute, tidy


def _share_and_signal(slope: Expr) -> tuple[Expr, Expr]:
    """Split the mean of a term of -∂ℓ/∂a into the factor that no token enters and the signal of its lag."""
    share, random = gather(tidy(slope, LAWS)).as_independent(x, as_Add=False)
    mean = gather(pair_mean(substitute(random, {x[T]: s}), n, j))
    return share, over_states(q[s] * mean.xreplace({r: t}), s)


@cache
def stage1_flow(query: str = "uniform") -> Derivation:
    """The first order in a of the loss without the norm, for one kernel and any S.

    Args:
        query: the law of x_T, "uniform" or "chain".

    Returns:
        The results `signal` (g_j, an exact definition) and, to leading order in a and 1/T, `grad_a` and `flow`
        (dp_j/dτ = -∂L/∂p_j).
    """
    law, exact = query_law(query), sequence_gradients()
    model = exact.definitions

    attention = tidy(model.inline(b[n], b, D, u).xreplace({a: Integer(0)}))
    at_zero = model.updated((b[n], attention), (y[t], pi[x[T], t]))
    frequency = at_zero.inline(f[t], f, b)
    limit = pair_mean(peel(frequency)[0], m, Integer(1)) * (T + 1)

    at_limit = at_zero.updated((f[t], limit), (eps, Integer(0)))
    pull = gather(tidy(at_limit.inline(d[n], d, b, f, y, eps), LAWS))
    per_position, positions = peel(-exact.printed("grad_a"))
    score_term, (_, *lags) = peel(model.inline(z[n], z, v))
    term = per_position.xreplace({d[n]: pull, z[n]: substitute(score_term, {k: j})})
    share, signal = _share_and_signal(term)

    scale, weight = share.as_independent(A, as_Add=False)
    row = Sum(substitute(weight * g[j], {j: k}), (k, *lags))
    row_by_p = gather(tidy(chain_rule(row, layer1_slopes(False, None))))
    steps = (
        law,
        Step(b[n], attention, say("At {} layer 2 attends evenly and predicts the frequency of each token.", Eq(a, 0))),
        Step(f[t], gather(tidy(frequency))),
        Step(f[t], limit, say("For large {} that is its stationary mean, and {} vanishes.", T, eps), approximate=True),
        Step(d[n], pull, approximate=True),
        Step(
            g[j],
            signal,
            say(
                "Then {} is a sum over positions and lags. Far from both ends, two tokens {} apart have the law {}, "
                "whatever the query is. Averaging one term gives the signal of its lag.",
                *(-Partial(ell, a), j, mu[s] * P[j, s, t]),
            ),
            "signal",
        ),
        Step(Partial(L, a), -scale * Sum(row, positions), name="grad_a", approximate=True),
        Step(
            Rate(p[j]),
            a * scale * Sum(row_by_p, (n, j, T)),
            say(
                "To first order the loss is a constant plus {} times this, so in flow time {} stage 1 is as follows. "
                "It is least accurate at lag 0, where the query attends to itself.",
                *(a, tau),
            ),
            "flow",
            approximate=True,
        ),
    )
    return Derivation(
        "Stage 1: the lag signals and the flow", steps, model.updated((law.left, law.right), (g[j], signal))
    )

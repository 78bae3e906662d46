"""The reduced model. This is the only statement of it: every derivation starts from these equations."""

from sympy import Expr, KroneckerDelta, Sum, exp, log, sqrt

from .derivation import Derivation, Step, say
from .equations import Equations
from .notation import A, D, S, T, Z, a, b, ell, eps, f, k, m, n, p, rho, s, t, u, v, x, y, z

_PLAIN_SCORE = v[n, x[T]]
_NORMED_SCORE = _PLAIN_SCORE / rho[n]


def _steps(score: Expr) -> tuple[Step, ...]:
    setting = say(
        "The tokens {} to {} take the values 0 to {}, and the last is the query. Layer 1 gives lag {} the weight {} "
        "at position {}. A window masks the lags past it, by sending their {} to minus infinity.",
        *(x[0], x[T], S - 1, k, A[n, k], n, p[k]),
    )
    scoring = say("The score is {} without the norm (stage 1), and {} with it (stage 2).", _PLAIN_SCORE, _NORMED_SCORE)
    return (
        Step(Z[n], Sum(exp(p[k]), (k, 0, n)), setting),
        Step(A[n, k], exp(p[k]) / Z[n], name="attention"),
        Step(v[n, s], Sum(A[n, k] * KroneckerDelta(x[n - k], s), (k, 0, n))),
        Step(rho[n], sqrt(Sum(v[n, t] ** 2, (t, 0, S - 1)))),
        Step(z[n], score, scoring, "score"),
        Step(u[n], a * z[n], "Layer 2 attends by the scaled scores, and predicts the tokens that it attends to."),
        Step(D, Sum(exp(u[m]), (m, 0, T))),
        Step(b[n], exp(u[n]) / D),
        Step(f[s], Sum(b[m] * KroneckerDelta(x[m], s), (m, 0, T)), name="prediction"),
        Step(
            ell,
            -Sum(y[t] * log(f[t] + eps), (t, 0, S - 1)),
            say("The loss of one sequence is taken against a target row {}: in training, the query's row.", y),
            "loss",
        ),
    )


def _own_score(score: Expr, norm: bool) -> Expr:
    if norm:
        raise ValueError("Both score and norm are given; drop norm, and divide your score by rho[n] if you want it.")
    allowed = {v.label, rho.label, x.label, v[n, x[T]], rho[n], x[T], n, T}
    if not isinstance(score, Expr) or not score.has(v) or not score.free_symbols <= allowed or score.has(Sum):
        raise ValueError(
            f"score is {score!r}; give a SymPy expression in v[n, x[T]] and rho[n], from theory.symbolic.notation."
        )
    return score


def reduced_model(norm: bool = False, score: Expr | None = None) -> Derivation:
    """The model's definition, for any S and T.

    Args:
        norm: whether the score is divided by ‖v_n‖₂, as in stage 2.
        score: your own z_n instead, as an expression in `v[n, x[T]]` and `rho[n]`.

    Returns:
        The results `attention`, `score`, `prediction` and `loss`.
    """
    built_in = _NORMED_SCORE if norm else _PLAIN_SCORE
    steps = _steps(built_in if score is None else _own_score(score, norm))
    return Derivation("The reduced model", steps, Equations((step.left, step.right) for step in steps))


def variant(norm: bool, score: Expr | None) -> str:
    """The words for the choice of score, to end a title."""
    return "with a custom score" if score is not None else "with the norm" if norm else "without the norm"

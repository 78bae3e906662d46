"""The gradient of one sequence's loss, for any S and T, by the chain rule through the model's definition."""

from functools import cache

from sympy import Expr, KroneckerDelta, Sum

from .derivation import Derivation, Step, say
from .equations import Equations, chain_rule
from .model import reduced_model, variant
from .notation import A, D, Partial, T, Z, a, b, d, ell, f, j, k, m, n, p, rho, s, u, v, z
from .sums import Facts, gather, tidy


def _propagate(model: Equations, seed: tuple[Expr, Expr], names: list[Expr], facts: Facts) -> Equations:
    """The derivative of each of `names` in turn, given that of one input."""
    slopes = Equations([seed])
    for name in names:
        slopes = slopes.updated((name, gather(tidy(chain_rule(model[name], slopes), facts))))
    return slopes


@cache
def layer1_slopes(norm: bool, score: Expr | None) -> Equations:
    """The derivatives of Z, A, v, ρ and z with respect to p_j, at a position n ≥ j."""
    model = reduced_model(norm, score).definitions
    facts = model.facts(A[n, j], A[n, k], v[n, s], rho[n], *([z[n]] if score is None else []))
    return _propagate(model, (p[k], KroneckerDelta(k, j)), [Z[n], A[n, k], v[n, s], rho[n], z[n]], facts)


@cache
def _layer2_slopes() -> Equations:
    """The derivatives of D, b, f and ℓ with respect to u_n. They do not depend on the score."""
    model = reduced_model().definitions
    return _propagate(model, (u[m], KroneckerDelta(m, n)), [D, b[m], f[s], ell], model.facts(b[n], b[m], f[s]))


def sequence_gradients(norm: bool = False, score: Expr | None = None) -> Derivation:
    """The exact gradient of the loss ℓ of one sequence, for any S and T.

    Args:
        norm, score: as for `reduced_model`.

    Returns:
        The results `loss`, `grad_a` and `grad_p` (at lag j).
    """
    model = reduced_model(norm, score).definitions
    first, second = layer1_slopes(norm, score), _layer2_slopes()
    pull = gather(tidy(-second[ell]))
    logit_by_p, logit_by_a = chain_rule(model[u[n]], first), model[u[n]].diff(a)
    layer1 = [v[n, s], *([rho[n]] if model[z[n]].has(rho) else []), z[n]]
    steps = (
        Step(ell, model[ell], "The loss and the score:", "loss"),
        Step(z[n], model[z[n]]),
        Step(Partial(A[n, k], p[j]), first[A[n, k]], say("Layer 1 depends on {} only where {}. There,", p[j], n >= j)),
        *(Step(Partial(name, p[j]), first[name]) for name in layer1),
        Step(Partial(b[m], u[n]), second[b[m]], say("In layer 2, with {} for {},", d[n], -Partial(ell, u[n]))),
        Step(Partial(f[s], u[n]), second[f[s]]),
        Step(d[n], pull),
        Step(Partial(ell, a), -Sum(d[n] * logit_by_a, (n, 0, T)), "The chain rule joins the layers.", "grad_a"),
        Step(Partial(ell, p[j]), -Sum(d[n] * logit_by_p, (n, j, T)), name="grad_p"),
    )
    return Derivation(f"The gradient of one sequence, {variant(norm, score)}", steps, model.updated((d[n], pull)))

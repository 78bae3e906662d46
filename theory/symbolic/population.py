"""The exact population loss and gradient for small S and T: the model written out on every sequence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from sympy import Add, Expr, Integer, Mul, Rational, Symbol, exp, factor_terms, log, oo

from dynamics._support import checks
from dynamics.data.problem import Start

from . import arguments, inputs, notation
from .derivation import Derivation, Note, Step, say
from .dirichlet import concentration
from .equations import Equations
from .model import reduced_model, variant
from .notation import D, L, Partial, S, T, Z, a, d, ell, f, i, n, p, u, x, y, z
from .sequences import Moment, dirichlet_moment, finite_moment, joint_law

MAX_KERNELS = 16


class _Listing:
    """The model on given sequences, with one name for each distinct score and each distinct prediction."""

    def __init__(self, model: Equations, states: int, length: int, window: int) -> None:
        self.model, self.states, self.length = model, states, length
        self.lags = [Symbol(f"w_{lag}", positive=True) for lag in range(window + 1)]  # exp(p_j)
        logits = [*map(log, self.lags), *[-oo] * (length - window)]
        self.sizes = {S: Integer(states), T: Integer(length), p: logits.__getitem__}
        self.normalisers = {Z[position]: model.unroller(self.sizes)(Z[position]) for position in range(length + 1)}
        self.scores: dict[Expr, tuple[Symbol, Symbol]] = {}  # z → its name, and that of its weight exp(u)
        self.predictions: dict[tuple[Expr, Expr], Symbol] = {}  # f, as numerator and denominator → its name
        self.weight = cache(self._weight)

    def _weight(self, prefix: tuple[int, ...], query: int) -> Expr:
        """exp(u_n) at the last position n of `prefix`."""
        tokens = {x: lambda at: Integer(query if at == self.length else prefix[at]), Z: lambda at: Z[at]}
        score = factor_terms(self.model.unroller({**self.sizes, **tokens})(z[len(prefix) - 1]))
        score = score.xreplace(self.normalisers)
        if score == 0:
            return Integer(1)
        count = len(self.scores) + 1
        return self.scores.setdefault(score, (Symbol(f"z_{count}"), Symbol(f"phi_{count}", positive=True)))[1]

    def _name(self, top: Expr, bottom: Expr) -> Expr:
        if (ratio := top / bottom).is_number:
            return ratio
        return self.predictions.setdefault((top, bottom), Symbol(f"f_{len(self.predictions) + 1}", positive=True))

    def loss(self, tokens: tuple[int, ...], target: Sequence[Expr]) -> Expr:
        """ℓ of one sequence, in terms of named predictions."""
        weights = [self.weight(tokens[: position + 1], tokens[-1]) for position in range(self.length + 1)]
        values = {**self.sizes, x: lambda at: Integer(tokens[at]), u: lambda at: log(weights[at])}
        total = self.model.unroller(values)(D)
        scaled = self.model.unroller({**values, D: Integer(1)})
        names = [self._name(scaled(f[token]), total) for token in range(self.states)]
        return self.model.unroller({**self.sizes, f: names.__getitem__, y: target.__getitem__})(ell)


def _prior(states: int, alpha: Any, kernels: Any, weights: Any, start: str) -> tuple[Moment, Note]:
    start = checks.choice("start", start, Start)
    if kernels is None:
        if weights is not None:
            raise ValueError("weights belong to a list of kernels; give kernels, or drop them.")
        if start == "stationary":
            raise ValueError(
                "Dirichlet rows have no exact mean with a stationary start; give kernels, or start uniform."
            )
        exact = concentration(alpha)
        return dirichlet_moment(states, exact), say("Dirichlet({}) rows and a uniform start", exact)
    if not hasattr(kernels, "__len__") or not 1 <= len(kernels) <= MAX_KERNELS:
        raise ValueError(f"kernels is not a list of 1 to {MAX_KERNELS} matrices; give such a list.")
    matrices = [inputs.kernel(kernel) for kernel in kernels]
    if any(matrix.rows != states for matrix in matrices):
        raise ValueError(f"states is {states}, but a kernel has another size; make them agree.")
    return finite_moment(matrices, inputs.shares(weights, len(matrices)), start), (
        f"the given kernels and a {start} start",
    )


def _log_slope(top: Expr, bottom: Expr, name: Symbol) -> Expr:
    """The derivative of top/bottom with respect to log(name), as one fraction."""
    base, power = bottom.args if bottom.is_Pow and bottom.exp.is_number else (bottom, 1)
    rise = top.diff(name) * base - Mul(power, top, *base.diff(name).as_content_primitive())
    sign = -1 if rise.could_extract_minus_sign() else 1
    return Mul(sign, name, sign * rise, 1 / base, 1 / bottom)


def _pulls(listing: _Listing, loss: Expr) -> dict[Symbol, Expr]:
    """-∂L/∂u for each weight exp(u), by the chain rule."""
    by_prediction: dict[Symbol, Expr] = defaultdict(lambda: Integer(0))
    for term in Add.make_args(loss):
        for name in term.free_symbols.intersection(listing.predictions.values()):
            by_prediction[name] -= term.diff(name)
    parts: dict[Symbol, list[Expr]] = {weight: [] for _, weight in listing.scores.values()}
    for (top, bottom), name in listing.predictions.items():
        for weight in bottom.free_symbols:
            parts[weight].append(_log_slope(top, bottom, weight) * by_prediction[name])
    return {weight: Add(*items) for weight, items in parts.items()}


def _introduced(note: Note, steps: Sequence[Step]) -> list[Step]:
    return [replace(step, note="" if index else note) for index, step in enumerate(steps)]


def population_loss(
    states: int = 2,
    length: int = 2,
    *,
    window: int | None = None,
    norm: bool = False,
    score: Expr | None = None,
    query: str = "uniform",
    start: str = "uniform",
    alpha: Any = 1,
    kernels: Any = None,
    weights: Any = None,
    eps: Any = None,
) -> Derivation:
    """The exact loss L as a function of p and a.

    Args:
        states, length: S and T, with S^(T+1) at most `arguments.MAX_SEQUENCES`.
        window: the last lag J; T by default.
        norm, score: as for `reduced_model`.
        query, start: the laws of x_T and x_0. A stationary start needs `kernels`.
        alpha: the concentration of the Dirichlet rows, a simple fraction or a symbol.
        kernels: a list of kernels to use instead, and `weights` their relative chances. Both may hold symbols.
        eps: the smoothing ε, a number or a symbol; 1/(T+1) by default.

    Returns:
        The results `loss` and `grad_a`, and the family `grad_p` of J+1 expressions.
    """
    states, length, window = arguments.population(states, length, window)
    smoothing = eps if isinstance(eps, Symbol) else Rational(arguments.eps(eps, length))
    moment, prior = _prior(states, alpha, kernels, weights, start)
    law = joint_law(moment, states, length, arguments.query(query))

    model = reduced_model(norm, score).definitions
    listing = _Listing(model, states, length, window)
    loss = Add(*(listing.loss(tokens, target) for tokens, target in law.items()))
    by_weight = _pulls(listing, loss)

    scores, factors, pulls = [], [], []
    grad_a: list[Expr] = []
    grad_p: list[list[Expr]] = [[] for _ in listing.lags]
    for number, (value, (name, weight)) in enumerate(listing.scores.items(), start=1):
        logit, pull = model[u[n]].xreplace({z[n]: name}), Symbol(f"d_{number}")
        scores.append(Step(name, value))
        factors.append(Step(weight, exp(logit)))
        pulls.append(Step(pull, by_weight[weight]))
        grad_a.append(-pull * logit.diff(a))
        top, bottom = value.as_numer_denom()
        for parts, lag in zip(grad_p, listing.lags, strict=True):
            parts.append(-pull * logit.diff(name) * _log_slope(top, bottom, lag))
    predictions = [Step(name, top / bottom) for (top, bottom), name in listing.predictions.items()]

    setting = (f"Take {states} states, length {length}, lags 0 to {window}, the {query} query, ", *prior, ".")
    named = [
        Step(notation.eps, smoothing, setting),
        *(Step(name, exp(p[lag])) for lag, name in enumerate(listing.lags)),
        *_introduced(f"On the {len(law)} sequences the score is 0 or one of these.", scores),
        *_introduced("Layer 2 weights a position by 1 or one of these.", factors),
        *_introduced("Each prediction is a constant or one of these.", predictions),
    ]
    pulls = _introduced(say("Let {} be {}, where {} is the log of the weight.", d[i], -Partial(L, u[i]), u[i]), pulls)
    steps = (
        *named,
        Step(L, loss, "Weight each by the exact probability of its sequence and next token.", "loss"),
        *pulls,
        Step(Partial(L, a), Add(*grad_a), "The gradient follows.", "grad_a"),
        *(Step(Partial(L, p[lag]), Add(*parts), name=f"grad_p[{lag}]") for lag, parts in enumerate(grad_p)),
    )
    definitions = Equations((step.left, step.right) for step in (*named, *pulls) if step.left != step.right)
    return Derivation(f"The exact population loss and gradient, {variant(norm, score)}", steps, definitions)

"""A system of definitions such as A[n,k] = exp(p[k])/Z[n]: look them up, differentiate them, write them out."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from sympy import Add, Basic, Dummy, Expr, Indexed, Integer, Sum, Symbol, fraction

from .sums import Facts, peel, substitute

MAX_TERMS = 64

Values = Mapping[Basic, Expr | Callable[..., Expr]]
"""For each symbol an expression, or a function of its indices that gives one."""


def head(expr: Expr) -> Basic:
    """A for A[n,k]; a plain symbol is its own head."""
    return expr.base if expr.is_Indexed else expr


class Equations:
    """Definitions (left side, right side). A later one replaces an earlier one with the same head."""

    def __init__(self, pairs: Iterable[tuple[Expr, Expr]] = ()) -> None:
        self.pairs = {head(left): (left, right) for left, right in pairs}

    def updated(self, *pairs: tuple[Expr, Expr]) -> "Equations":
        """A copy with `pairs` added."""
        return Equations([*self.pairs.values(), *pairs])

    def __getitem__(self, name: Expr) -> Expr:
        """The right side for `name`, at its indices."""
        left, right = self.pairs[head(name)]
        return substitute(right, dict(zip(left.indices, name.indices, strict=True))) if name.is_Indexed else right

    def inline(self, expr: Expr, *heads: Basic) -> Expr:
        """`expr` with each of `heads` in turn, or else every defined name, replaced by its definition."""
        for chosen in heads or reversed(self.pairs):
            expr = expr.xreplace({name: self[name] for name in names_in(expr) if head(name) == chosen})
        return expr

    def facts(self, *names: Expr) -> Facts:
        """The definitions of `names` read backwards: from A = exp(p)/Z, that exp(p) is A·Z."""
        found = {}
        for name in names:
            top, bottom = fraction(self[name])
            core, power = top.args if top.is_Pow else (top, Integer(1))
            found[core] = (name * bottom) ** (1 / power)
        return found

    def unroller(self, values: Values) -> Callable[[Expr], Expr]:
        """A function that writes an expression out in full, given `values`, which outrank the definitions."""

        @cache
        def lookup(name: Expr) -> Expr:
            key = head(name)
            if key in values:
                value = values[key]
                return value if isinstance(value, Basic) else value(*getattr(name, "indices", ()))
            if key not in self.pairs:
                return name
            left, right = self.pairs[key]
            return walk(right, dict(zip(left.indices, name.indices, strict=True)) if name.is_Indexed else {})

        @cache
        def mentioned(expr: Expr) -> frozenset[Basic]:
            return frozenset().union(*map(mentioned, expr.args)) if expr.args else frozenset([expr])

        def walk(expr: Expr, bound: dict[Symbol, Expr]) -> Expr:
            if expr.is_Symbol:
                return bound[expr] if expr in bound else lookup(expr)
            return written(expr, frozenset(item for item in bound.items() if item[0] in mentioned(expr)))

        @cache
        def written(expr: Expr, indices: frozenset[tuple[Symbol, Expr]]) -> Expr:
            bound = dict(indices)
            if expr.is_Indexed:
                return lookup(expr.base[tuple(walk(index, bound) for index in expr.indices)])
            if isinstance(expr, Sum):
                body, (index, *ends) = peel(expr)
                span = _span(*(walk(end, bound) for end in ends))
                return Add(*(walk(body, {**bound, index: Integer(value)}) for value in span))
            return expr.func(*(walk(part, bound) for part in expr.args)) if expr.args else expr

        return lambda expr: walk(expr, {})

    def exposer(self, *inputs: Basic) -> Callable[[Expr], Expr]:
        """A function that puts in the definition of each name that depends on `inputs`, or that is a plain number.

        Summation indices become dummies, so that no derivative with respect to an indexed input can capture one.
        """

        @cache
        def hides(key: Basic) -> bool:
            if key not in self.pairs:
                return False
            left, right = self.pairs[key]
            heads = set(map(head, names_in(right)))
            return (left.is_Symbol and right.is_number) or any(name in inputs or hides(name) for name in heads)

        @cache
        def expose(expr: Expr) -> Expr:
            if expr.is_Indexed or expr.is_Symbol:
                return expose(self[expr]) if hides(head(expr)) else expr
            if isinstance(expr, Sum):
                body, (index, *ends) = peel(expr)
                fresh = Dummy(index.name, **index.assumptions0)
                return Sum(expose(substitute(body, {index: fresh})), (fresh, *ends))
            return expr.func(*map(expose, expr.args)) if expr.args else expr

        return expose


def _span(low: Expr, high: Expr) -> range:
    if not (low.is_Integer and high.is_Integer):
        unknown = " and ".join(sorted(map(str, low.free_symbols | high.free_symbols))) or "its limits"
        raise ValueError(f"A sum runs from {low} to {high}; give a whole number for {unknown}.")
    if high - low >= MAX_TERMS:
        raise ValueError(
            f"A sum has {high - low + 1} terms, and at most {MAX_TERMS} are written out; "
            "lower T or S, or get numbers from dynamics.gradient."
        )
    return range(low, high + 1)


def names_in(expr: Expr) -> set[Expr]:
    """The indexed and plain symbols of `expr`."""
    return expr.atoms(Indexed, Symbol)


def chain_rule(expr: Expr, slopes: Equations) -> Expr:
    """The derivative of `expr`, given the derivative of each name in it that moves."""
    step = Dummy("step", real=True)
    moved = {name: name + step * slopes[name] for name in names_in(expr) if head(name) in slopes.pairs}
    return expr.xreplace(moved).diff(step).xreplace({step: Integer(0)})

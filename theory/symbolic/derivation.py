"""The result of a derivation: a list of equations, each with the reason for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sympy import Basic, Expr, Tuple, nan, zoo

from .equations import Equations
from .inputs import bind
from .notation import a, p

Note = str | tuple[str | Basic, ...]
"""Plain text, or pieces of plain text and mathematics."""


def say(template: str, *mathematics: Basic) -> Note:
    """A note with one expression in place of each {} of `template`."""
    first, *rest = template.split("{}")
    return (first, *(piece for pair in zip(mathematics, rest, strict=True) for piece in pair))


@dataclass(frozen=True)
class Step:
    """One equation.

    Attributes:
        left, right: its sides.
        note: the text printed before it.
        name: its key in the derivation, if it is a result. Steps named g[0], g[1], ... also form the family g.
        approximate: whether it holds only to leading order. It is then printed with ≈.
    """

    left: Expr
    right: Expr
    note: Note = ""
    name: str = ""
    approximate: bool = False


@dataclass(frozen=True)
class Derivation:
    """A titled list of steps. `derivation[name]` is a result, and `evaluate` writes it out. A notebook shows LaTeX.

    The steps name their intermediate quantities. A result does not: it shows every way in which it depends on a and
    p, so `sympy.diff` is right on it, to any order.

    Attributes:
        title: its heading.
        steps: its equations, in order.
        definitions: the meaning of every named quantity in its results.
    """

    title: str
    steps: tuple[Step, ...]
    definitions: Equations = field(default_factory=Equations, repr=False)

    @property
    def results(self) -> dict[str, Expr]:
        """Every result, by name."""
        return {step.name: self[step.name] for step in self.steps if step.name}

    @cached_property
    def _expose(self) -> Callable[[Expr], Expr]:
        return self.definitions.exposer(a, p)

    def __getitem__(self, name: str) -> Expr:
        return self._expose(self.printed(name))

    def _repr_latex_(self) -> str:
        from .notebook import as_display

        return as_display(self)

    def printed(self, name: str) -> Expr:
        """The result `name` as its step shows it, in terms of intermediate names. Do not differentiate this form."""
        results = {step.name: step.right for step in self.steps if step.name}
        if name in results:
            return results[name]
        if family := [right for key, right in results.items() if key.startswith(f"{name}[")]:
            return Tuple(*family)
        raise ValueError(f"There is no result {name!r}; choose one of {', '.join(results)}.")

    def evaluate(self, name: str | Expr, /, **values: Any) -> Expr:
        """The result `name` with its sums written out, its definitions put in, and `values` for its symbols.

        In place of a name, give any expression in the same symbols, such as a derivative of a result.
        A value is a number or a SymPy expression, or a list of them for an indexed symbol. The tokens `x` fix T.
        The target row `y` fixes S, as does the kernel `pi`, which also fixes μ. Lags past the end of `p` are masked.
        Symbols without a value stay symbols, and exact values give an exact result.
        """
        expr, label = (name, "The expression") if isinstance(name, Basic) else (self.printed(name), name)
        result = self.definitions.unroller(bind(values))(expr)
        if result.has(nan, zoo):
            raise ValueError(f"{label} divides by zero at these values; give a kernel with positive entries and ε > 0.")
        return result

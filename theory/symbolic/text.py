"""Derivations as plain text."""

import textwrap
from typing import Any

from sympy import Basic, Expr, Indexed, Sum, Symbol
from sympy.printing.str import StrPrinter

from .derivation import Derivation, Step
from .notation import P, pi
from .printing import InReadingOrder, join_note, signed_terms
from .sums import peel

WIDTH = 100
_LETTERS = {"alpha": "α", "beta": "β", "ell": "ℓ", "eps": "ε", "lambda": "λ", "mu": "μ", "phi": "φ"}
_LETTERS |= {"pi": "π", "rho": "ρ", "tau": "τ", "theta": "θ"}


class _Printer(InReadingOrder, StrPrinter):
    printmethod = "_text"  # no SymPy class has it, so the methods below outrank their own

    def _print_Symbol(self, expr: Symbol) -> str:
        stem, mark, rest = expr.name.partition("_")
        return _LETTERS.get(stem, stem) + mark + rest

    def _print_IndexedBase(self, expr: Any) -> str:
        return self._print(expr.label)

    def _print_Indexed(self, expr: Indexed) -> str:
        indices = [self._print(index).replace(" ", "") for index in expr.indices]
        if expr.base in (pi, P):
            *lag, old, new = indices
            return "^".join(["π", *lag]) + f"({new}|{old})"
        return f"{self._print(expr.base)}[{','.join(indices)}]"

    def _print_Sum(self, expr: Sum) -> str:
        body, limits = peel(expr)
        index, low, high = (self._print(item).replace(" ", "") for item in limits)
        return f"Σ_{{{index}={low}..{high}}}({self._print(body)})"

    def _print_KroneckerDelta(self, expr: Expr) -> str:
        return "1{" + "=".join(self._print(side) for side in reversed(expr.args)) + "}"

    def _print_Partial(self, expr: Expr) -> str:
        return "/".join(f"∂{self._print(side)}" for side in expr.args)

    def _print_Rate(self, expr: Expr) -> str:
        return f"d{self._print(expr.args[0])}/dτ"

    def _print_Mean(self, expr: Expr) -> str:
        return f"E[{self._print(expr.args[0])}]"

    def _print_Equality(self, expr: Any) -> str:
        return f"{self._print(expr.lhs)} = {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: Any) -> str:
        *cases, (otherwise, _) = expr.args
        tests = (f"{self._print(value)} if {self._print(test)}, else " for value, test in cases)
        return "".join(tests) + self._print(otherwise)

    def _print_Infinity(self, expr: Expr) -> str:
        return "∞"


def _mathematics(expr: Basic) -> str:
    return _Printer().doprint(expr).replace("**", "^").replace("*", "·").replace(">=", "≥")


def _equation(step: Step) -> str:
    lines = [f"    {_mathematics(step.left)} {'≈' if step.approximate else '='}"]
    for index, term in enumerate(signed_terms(step.right, _mathematics)):
        if index and len(lines[-1]) + len(term) >= WIDTH:
            lines.append(" " * 7)
        lines[-1] += f" {term}"
    return "\n".join(lines)


def _section(derivation: Derivation) -> str:
    lines = [derivation.title, "=" * len(derivation.title)]
    for step in derivation.steps:
        if step.note:
            lines += ["", textwrap.fill(join_note(step.note, str, _mathematics), WIDTH)]
        lines.append(_equation(step))
    return "\n".join(lines)


def as_text(*derivations: Derivation) -> str:
    """Derivations as readable text. An approximation is written with ≈.

    Args:
        *derivations: one for each section.

    Returns:
        The text.
    """
    return "\n\n\n".join(map(_section, derivations))

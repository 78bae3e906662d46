"""A derivation as one displayed formula, in the part of LaTeX that notebooks can show."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .latex import Printer
from .printing import signed_terms

if TYPE_CHECKING:
    from .derivation import Derivation, Step

_NOTE_WIDTH, _EQUATION_WIDTH = 130, 240
"""In characters of LaTeX."""
_SIGNS = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "<": "<", ">": ">"}
_SIGNS |= {sign: f"\\{sign}" for sign in "#$%&_{}"}


class _Printer(Printer):
    def words(self, text: str) -> str:
        """Notebooks read no escapes inside text, so special characters stand outside it."""
        pieces = re.split(f"([{re.escape(''.join(_SIGNS))}])", re.sub(r"\s", " ", text))
        return "".join(_SIGNS.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


def _wrapped(pieces: Iterable[str], width: int, indent: str = "") -> list[str]:
    lines: list[str] = []
    for piece in pieces:
        if not lines or len((lines[-1] + piece).replace(r"\text{", "")) > width:
            lines.append(indent if lines else "")
        lines[-1] += piece
    return lines


def _lines(step: "Step", printer: _Printer) -> list[str]:
    note: list[str] = []
    for piece in [step.note] if isinstance(step.note, str) else step.note:
        is_text = isinstance(piece, str)
        note += map(printer.words, re.findall(r"\S+\s*|\s+", piece)) if is_text else [printer.doprint(piece)]
    first, *rest = signed_terms(step.right, printer.doprint)
    relation = r"\approx" if step.approximate else "="
    terms = [rf"\quad\displaystyle {printer.doprint(step.left)} {relation} {first}", *(f" {term}" for term in rest)]
    return [*_wrapped(note, _NOTE_WIDTH), *_wrapped(terms, _EQUATION_WIDTH, r"\qquad\displaystyle{}")]


def as_display(derivation: "Derivation") -> str:
    """The title, notes and equations, a line each, between double dollars."""
    printer = _Printer()
    lines = [rf"\underline{{{printer.words(derivation.title)}}}"]
    lines += [line for step in derivation.steps for line in _lines(step, printer)]
    return "$$\\begin{array}{l}\n" + " \\\\[4pt]\n".join(lines) + "\n\\end{array}$$"

"""Derivations as a LaTeX document that needs only the packages of a base installation."""

import re
import unicodedata

from sympy import Basic, Expr, Indexed, Mul, Sum, Symbol, log
from sympy.printing.latex import LatexPrinter

from .derivation import Derivation, Step
from .notation import P, mu, pi, q
from .printing import InReadingOrder, join_note, signed_terms
from .sums import peel

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=1in]{geometry}
\usepackage{amsmath,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\raggedright
% An equation that breaks between its terms, and a term that shrinks if it alone is wider than a line.
\newcommand{\step}[1]{{\par\leftskip=4em\parindent=-2em\lineskiplimit=4pt\lineskip=6pt$\displaystyle#1$\par}}
\newcommand{\fit}[1]{\sbox0{$\displaystyle#1$}%
  \ifdim\wd0>0.85\textwidth\resizebox{0.85\textwidth}{!}{\usebox0}\else\usebox0\fi}
\begin{document}"""

_LONG_TERM = 90  # characters; a shorter term always fits on a line
_SYMBOLS = {"eps": r"\varepsilon", "ell": r"\ell", "kl": r"\,\mathrm{kl}"}
_ESCAPES = {character: rf"\texttt{{\symbol{{{ord(character)}}}}}" for character in '\\{}_^~<>|"$'}
_ESCAPES |= {character: f"\\{character}" for character in "&%#"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_ESCAPES |= {unicodedata.lookup(f"greek small letter {n.replace('mb', 'm')}"): f"$\\{n}$" for n in _GREEK.split()}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v", "\u0327": "c"}


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    letter, mark = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    return f"[U+{ord(character):04X}]"


def _escape(text: str) -> str:
    """`text` as LaTeX that prints it. A character that the base fonts lack is shown by its code point."""
    return "".join(map(_character, text))


class Printer(InReadingOrder, LatexPrinter):
    """The project's notation in LaTeX."""

    def words(self, text: str) -> str:
        """`text` inside a formula."""
        return rf"\text{{{_escape(text)}}}"

    def _print_Symbol(self, expr: Symbol, style: str = "plain") -> str:
        if not re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", expr.name):
            return self.words(expr.name)
        return _SYMBOLS.get(expr.name) or super()._print_Symbol(expr, style)

    def _print_Indexed(self, expr: Indexed) -> str:
        indices = [self._print(index) for index in expr.indices]
        if expr.base in (pi, P):
            *lag, old, new = indices
            return "^".join([r"\pi", *lag]) + rf"({new} \mid {old})"
        base = self._print(expr.base)
        return f"{base}({indices[0]})" if expr.base in (mu, q) else f"{base}_{{{','.join(indices)}}}"

    def _print_Sum(self, expr: Sum) -> str:
        body, (index, low, high) = peel(expr)
        summand = self._add_parens(self._print(body)) if body.is_Add else self._print(body)
        return rf"\sum_{{{self._print(index)}={self._print(low)}}}^{{{self._print(high)}}} {summand}"

    def _print_Mul(self, expr: Mul) -> str:
        """Puts a lone sum or logarithm last and outside any fraction, where its reach is plain."""
        last = [factor for factor in expr.args if isinstance(factor, Sum | log)]
        if len(last) != 1 or (isinstance(last[0], log) and expr.args[0].is_number):
            return super()._print_Mul(expr)
        rest = Mul(*(factor for factor in expr.args if factor != last[0]))
        front = "-" if rest == -1 else self._add_parens(self._print(rest)) if rest.is_Add else self._print(rest)
        return f"{front} {self._print(last[0])}"

    def _print_KroneckerDelta(self, expr: Expr, exp: str | None = None) -> str:
        return r"\mathbf{1}\{" + " = ".join(self._print(side) for side in reversed(expr.args)) + r"\}"

    def _print_Partial(self, expr: Expr) -> str:
        return r"\frac" + "".join(rf"{{\partial {self._print(side)}}}" for side in expr.args)

    def _print_Rate(self, expr: Expr) -> str:
        return rf"\frac{{d {self._print(expr.args[0])}}}{{d \tau}}"

    def _print_Mean(self, expr: Expr) -> str:
        return rf"\mathrm{{E}}\left[{self._print(expr.args[0])}\right]"


def _mathematics(expr: Basic) -> str:
    return Printer().doprint(expr)


def _term(expr: Expr) -> str:
    body = _mathematics(expr)
    return rf"\fit{{{body}}}" if len(body) > _LONG_TERM else body


def _step(step: Step) -> str:
    relation = r"\approx" if step.approximate else "="
    right = "\n  ".join(signed_terms(step.right, _term))
    note = join_note(step.note, _escape, lambda piece: f"${_mathematics(piece)}$")
    return (note and f"{note}\\par\\nopagebreak\n") + rf"\step{{{_mathematics(step.left)} {relation} {right}}}"


def as_latex(*derivations: Derivation) -> str:
    """A whole document for pdflatex, in ASCII. Titles and notes are printed as plain text.

    Args:
        *derivations: one for each section.

    Returns:
        The document's source.
    """
    blocks = [_PREAMBLE]
    for derivation in derivations:
        blocks += [rf"\section{{{_escape(derivation.title)}}}", *map(_step, derivation.steps)]
    return "\n\n".join([*blocks, r"\end{document}"])

"""Refusals, the algebra of sums, and printing."""

import shutil
import subprocess

import pytest
import sympy
from sympy import KroneckerDelta, Sum

from theory import symbolic
from theory.symbolic.notation import A, T, a, j, k, n, p, v, x
from theory.symbolic.sums import substitute, tidy

FLIP = [[0.9, 0.1], [0.3, 0.7]]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def compile_latex(document, folder):
    """The log of a clean compilation."""
    (folder / "document.tex").write_text(document, encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "document.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("population_loss", {"length": 7}, "at most 243"),
        ("population_loss", {"length": 10**12}, "at most 243"),
        ("population_loss", {"window": 3}, "window is 3"),
        ("population_loss", {"eps": 0}, "eps is 0"),
        ("population_loss", {"alpha": 0.123456}, "simple fraction"),
        ("population_loss", {"start": "stationary"}, "give kernels"),
        ("population_loss", {"kernels": [FLIP], "states": 3}, "another size"),
        ("population_loss", {"kernels": [[[0.5, 0.6], [0.5, 0.5]]]}, "sum to 1"),
        ("population_loss", {"kernels": [[[1, 0], [0, 1]]], "start": "stationary"}, "several stationary laws"),
        ("population_loss", {"kernels": [FLIP], "weights": [1, 2]}, "each of the 1 kernels"),
        ("sequence_gradients", {"score": a * v[n, x[T]]}, "give a SymPy expression"),
        ("sequence_gradients", {"score": v[n, x[T]], "norm": True}, "drop norm"),
        ("two_state_signals", {"lags": 33}, "from 0 to 32"),
        ("two_state_signals", {"alpha": 0.5, "query": "chain"}, "whole alpha"),
        ("stage2_flow", {"query": "stationary"}, "choose one of"),
    ],
)
def test_bad_arguments_are_refused(function, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(symbolic, function)(**options)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("speed", {}, "no result 'speed'"),
        ("signal", {"kernel": FLIP}, "keyword is 'kernel'"),
        ("signal", {"j": 1}, "whole number for S"),
        ("signal", {"pi": FLIP}, "whole number for j"),
        ("signal", {"pi": FLIP, "S": 3, "j": 1}, "S both 2 and 3"),
        ("signal", {"pi": [[1, 0], [0.5, 0.5]], "j": 1}, "divides by zero"),
        ("signal", {"pi": [[1 - a, a], [a, 1 - a]], "j": 9}, "powers up to 8"),
        ("flow", {"pi": FLIP, "T": 64, "j": 0, "p": [0.0]}, "at most 64"),
        ("flow", {"pi": FLIP, "T": 12, "j": 0}, "give p and a as floats"),
        ("flow", {"g": [0, 1], "T": 2, "j": 0}, "g has shape"),
        ("flow", {"a": "1/2"}, "finite number"),
        ("flow", {"p": [0, float("nan")]}, "finite number"),
        ("flow", {"x": [0, 2], "S": 2}, "from 0 to 1"),
    ],
)
def test_bad_values_are_refused(name, values, message):
    with pytest.raises(ValueError, match=message):
        symbolic.stage1_flow().evaluate(name, **values)


def test_substitution_does_not_capture_a_summation_index():
    moved = substitute(Sum(A[j, k], (k, 0, 1)), {j: k})
    assert moved.doit() == A[k, 0] + A[k, 1]


def test_tidy_sums_over_a_delta_inside_a_function():
    total = Sum(p[k] * sympy.exp(a * KroneckerDelta(k, j)) + 2, (k, 0, n))
    tidied = tidy(total)
    assert not tidied.has(KroneckerDelta)
    assert sympy.expand((tidied - total).subs({n: 3, j: 1}).doit()) == 0


def test_only_approximations_are_printed_as_such():
    lines = symbolic.as_text(symbolic.stage2_flow()).splitlines()
    assert "    kl ≈ 1/(4·τ)" in lines
    assert "    f[t] = (h[s]·π(t|s) + μ[t])/(h[s] + 1)" in lines
    document = symbolic.as_latex(symbolic.stage2_flow())
    assert r"\mathrm{kl} \approx \frac{1}{4 \tau}" in document
    assert r"f_{t} = \frac{h_{s} \pi(t \mid s) + \mu(t)}{h_{s} + 1}" in document


@needs_latex
def test_every_derivation_compiles_within_the_margins(tmp_path):
    document = symbolic.as_latex(
        symbolic.reduced_model(),
        *map(symbolic.sequence_gradients, (False, True)),
        symbolic.population_loss(length=3, norm=True, alpha=symbolic.notation.alpha),
        symbolic.stage1_flow(),
        symbolic.two_state_signals(),
        symbolic.two_state_signals(query="chain"),
        symbolic.stage2_flow(),
        symbolic.sharp_constant(),
        symbolic.log_coefficient(),
        symbolic.Derivation("A term wider than the page", (symbolic.Step(a, sympy.Rational(1, 7**200)),)),
    )
    assert "Overfull" not in compile_latex(document, tmp_path)


def test_a_notebook_gets_one_formula_in_which_text_stays_text():
    shown = symbolic.Derivation("5% of $x_1$", symbolic.stage2_flow().steps)._repr_latex_()
    assert shown.startswith("$$\\begin{array}{l}\n" + r"\underline{\text{5}\%\text{ of }\$\text{x}\_\text{1}\$}")
    assert r"\mathrm{kl} \approx \frac{1}{4 \tau}" in shown
    assert shown.count("$$") == 2


@needs_latex
def test_users_text_stays_text(tmp_path):
    text = r"50% of {a_b} & #1 \undefined $x^2 ~ é λ 漢"
    document = symbolic.as_latex(symbolic.Derivation(text, (symbolic.Step(a, sympy.Symbol("cost%$"), text),)))
    compile_latex(document, tmp_path)
    assert r"\undefined" not in document
    assert document.count(r"\'{e} $\lambda$ [U+6F22]") == 2

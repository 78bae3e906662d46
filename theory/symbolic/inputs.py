"""Users' numbers, lists and kernels as SymPy values."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from sympy import Basic, Expr, ImmutableMatrix, IndexedBase, Integer, Rational, Symbol, cancel, eye, nan, oo, sympify

from dynamics._support import checks
from theory.rates import require_aperiodic

from . import notation
from .equations import MAX_TERMS, Values
from .notation import LAGS, POSITIONS, STATES, P, S, T, a, mu, o, p, pi, x, y

MAX_EXACT_LENGTH = 11
MAX_KERNEL_STATES = 8
MAX_SYMBOLIC_STATES = 3
MAX_SYMBOLIC_POWER = 8

_SYMBOLS = {str(item): item for item in vars(notation).values() if isinstance(item, Symbol | IndexedBase)}


def scalar(name: str, value: Any) -> Expr:
    """`value`, a finite number or a SymPy expression. Text is refused, not parsed."""
    if not isinstance(value, Expr):
        checks.real(name, value)
    elif value.has(nan, oo, -oo):
        raise ValueError(f"{name} is {value}; give a finite value.")
    return sympify(value, strict=True)


def exact(entry: Expr) -> Expr:
    """A float as the decimal that was written; anything else as it is."""
    return Rational(repr(float(entry))) if entry.is_Float else entry


def _entries(name: str, value: Any, axes: int) -> np.ndarray:
    array = np.array(value, dtype=object)
    if array.ndim != axes or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; give a non-empty {'list' if axes == 1 else 'matrix'}.")
    return np.frompyfunc(lambda entry: scalar(f"an entry of {name}", entry), 1, 1)(array)


def kernel(value: Any) -> ImmutableMatrix:
    """`value` as an exact transition matrix. A float becomes the decimal that was written."""
    matrix = ImmutableMatrix(_entries("the kernel", value, 2).tolist())
    matrix = matrix.applyfunc(exact)
    limit = MAX_SYMBOLIC_STATES if matrix.free_symbols else MAX_KERNEL_STATES
    if not matrix.is_square or not 2 <= matrix.rows <= limit:
        raise ValueError(f"The kernel has shape {matrix.shape}; give a square one with 2 to {limit} states.")
    gaps = [cancel(1 - sum(row)) for row in matrix.tolist()]
    if any(entry.is_negative for entry in matrix) or not all(gap.is_number and abs(gap) < 1e-9 for gap in gaps):
        raise ValueError("The kernel is not a transition matrix; give non-negative rows that each sum to 1.")
    return ImmutableMatrix(
        [[entry / (1 - gap) for entry in row] for row, gap in zip(matrix.tolist(), gaps, strict=True)]
    )


def shares(weights: Any, count: int) -> list[Expr]:
    """The exact chance of each of `count` kernels, from their relative `weights`. None makes them equal."""
    given = [exact(entry) for entry in _entries("weights", [1] * count if weights is None else weights, 1)]
    if len(given) != count or any(entry.is_negative for entry in given) or sum(given) == 0:
        raise ValueError(f"weights is {weights!r}; give a relative chance for each of the {count} kernels.")
    return [entry / sum(given) for entry in given]


@cache
def stationary_law(matrix: ImmutableMatrix) -> tuple[Expr, ...]:
    """The solution of μπ = μ that sums to 1."""
    solutions = (matrix.T - eye(matrix.rows)).to_DM().to_field().nullspace().to_Matrix()
    if solutions.rows != 1:
        raise ValueError("The kernel has several stationary laws; give one whose states communicate.")
    return tuple(cancel(entry / sum(solutions)) for entry in solutions)


def _table(base: IndexedBase, entries: Any, beyond: Expr | None = None) -> Callable[..., Expr]:
    """Look-up in `entries`. An index past their end gives `beyond`, or else an error."""
    array = np.array(entries, dtype=object)

    def entry(*indices: Expr) -> Expr:
        if not all(index.is_Integer for index in indices):
            raise ValueError(f"The result needs {base[indices]}; give a whole number for each index.")
        if len(indices) == array.ndim and all(0 <= at < size for at, size in zip(indices, array.shape, strict=True)):
            return array[tuple(map(int, indices))]
        if beyond is None:
            raise ValueError(f"The result needs {base[indices]}, but {base} has shape {array.shape}; check the sizes.")
        return beyond

    return entry


def _floats(value: Any) -> bool:
    return value is not None and all(entry == 0 or sympify(entry).is_Float for entry in np.array(value, object).flat)


def _refuse_exact(*indices: Expr) -> Expr:
    raise ValueError(f"Past T = {MAX_EXACT_LENGTH} an exact result is too large; lower T, or give p and a as floats.")


def bind(given: Mapping[str, Any]) -> Values:
    """The values of `Derivation.evaluate`, with all that they imply."""
    values: dict[Basic, Any] = {}
    sizes: list[tuple[Symbol, int]] = []
    for name, value in given.items():
        symbol = _SYMBOLS[checks.choice("A keyword", name, sorted(_SYMBOLS))]
        if symbol == pi:
            values |= _chain(value)
            sizes.append((S, np.shape(value)[0]))
        elif isinstance(symbol, IndexedBase):
            entries = _entries(name, value, 1)
            values[symbol] = _table(symbol, entries, -oo if symbol == p else None)
            sizes += {x: [(T, len(entries) - 1)], y: [(S, len(entries))]}.get(symbol, [])
        elif symbol in (S, T):
            sizes.append((symbol, checks.integer(name, value, 1)))
        elif symbol in (*POSITIONS, *LAGS, *STATES):
            sizes.append((symbol, checks.integer(name, value, 0, MAX_TERMS)))
        else:
            values[symbol] = scalar(name, value)
    for symbol, size in sizes:
        if values.setdefault(symbol, Integer(size)) != size:
            raise ValueError(f"The values make {symbol} both {values[symbol]} and {size}; check their sizes.")
    if values.get(T, 0) > MAX_EXACT_LENGTH:
        inexact = (symbol for symbol in ((p, a) if x in values else (p,)) if not _floats(given.get(str(symbol))))
        values |= dict.fromkeys(inexact, _refuse_exact)
    if x in values:
        if S not in values:
            raise ValueError("The tokens x do not fix the number of states; give S or the target row y too.")
        tokens = checks.tokens(np.asarray(given["x"]), int(values[S]))
        values[x] = _table(x, [Integer(token) for token in tokens])
    return values


def _chain(value: Any) -> dict[Basic, Any]:
    """π, its powers, its zeros and μ. A kernel of floats stays in floating point: exact powers have huge digits."""
    matrix = kernel(value)
    law = stationary_law(matrix)
    if any(entry.is_Float for entry in _entries("the kernel", value, 2).flat):
        matrix, law = matrix.evalf(), tuple(entry.evalf() for entry in law)

    ring_matrix = matrix.to_DM()

    @cache
    def power(lag: Expr) -> Callable[..., Expr]:
        if not lag.is_Integer:
            raise ValueError(f"The result needs the kernel to the power {lag}; give a whole number for {lag}.")
        if matrix.free_symbols and lag > MAX_SYMBOLIC_POWER:
            raise ValueError(
                f"A kernel with symbols has powers up to {MAX_SYMBOLIC_POWER}; lower the lag, or give numbers."
            )
        return _table(P, (ring_matrix ** int(lag)).to_Matrix())

    @cache
    def zeros() -> Callable[..., Expr]:
        possible = np.array([[not entry.is_zero for entry in row] for row in matrix.tolist()], dtype=float)
        if not possible.diagonal().all():
            require_aperiodic(possible[..., None])
        return _table(o, [[Integer(1 - int(entry)) for entry in row] for row in possible])

    tables = {pi: _table(pi, matrix), mu: _table(mu, law)}
    return tables | {P: lambda lag, *states: power(lag)(*states), o: lambda *states: zeros()(*states)}

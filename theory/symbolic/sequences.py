"""The exact law of a short sequence and of the token after it."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from sympy import Add, Expr, ImmutableMatrix, Integer, Mul

from .dirichlet import row_moment
from .inputs import stationary_law

Moment = Callable[[int, Counter[tuple[int, int]]], Expr]
"""Called with the first token and the count of each move; gives the prior mean of the probability of that path."""


def dirichlet_moment(states: int, alpha: Expr) -> Moment:
    """Independent Dirichlet rows and a uniform start."""
    row = cache(lambda powers: row_moment(powers, alpha))

    def moment(first: int, moves: Counter[tuple[int, int]]) -> Expr:
        rows = (tuple(sorted(moves[old, new] for new in range(states))) for old in {old for old, _ in moves})
        return Mul(*map(row, rows)) / states

    return moment


def finite_moment(kernels: Sequence[ImmutableMatrix], shares: Sequence[Expr], start: str) -> Moment:
    """Kernels with the given chances."""

    def moment(first: int, moves: Counter[tuple[int, int]]) -> Expr:
        paths = (
            share
            * (stationary_law(kernel)[first] if start == "stationary" else Integer(1) / kernel.rows)
            * Mul(*(kernel[move] ** count for move, count in moves.items()))
            for kernel, share in zip(kernels, shares, strict=True)
        )
        return Add(*paths)

    return moment


def joint_law(moment: Moment, states: int, length: int, query: str) -> dict[tuple[int, ...], list[Expr]]:
    """For each sequence x_0..x_T, the probability of it and of each next token."""
    law = {}
    for tokens in itertools.product(range(states), repeat=length + 1):
        path, draws = (tokens, 1) if query == "chain" else (tokens[:-1], states)
        moves = Counter(itertools.pairwise(path))
        law[tokens] = [moment(tokens[0], moves + Counter([(tokens[-1], new)])) / draws for new in range(states)]
    return law

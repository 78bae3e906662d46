"""Sequences of a problem with the weights of their next tokens: all that a loss needs of the data."""

from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics.data import chains, graphs, rejection, sampling, windows
from dynamics.data.problem import Problem


class Sequences(NamedTuple):
    """Weighted sequences. A loss is the sum of `targets` times the cost of each next token.

    Attributes:
        tokens: x_0..x_T, (count, T+1).
        targets: the weight of each next token, (count, positions, S). There is one position, the last, or T+1.
        entropy: each sequence's share of L*, (count,).
    """

    tokens: Integers
    targets: Floats
    entropy: Floats


def draw_prefixes(problem: Problem, kernels: Floats, group: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """`group` draws of x_0..x_{T-1} for each of `kernels`, (contexts, S, count); and the last context of each."""
    stack, initial = np.moveaxis(kernels, -1, 0), problem.initial_law(kernels).T
    if problem.parents is None:
        return sampling.sample_groups(stack, initial, int(problem.length), group, rng)
    tokens = graphs.sample_graphs(stack, initial, problem.parents, group, rng)
    return tokens, tokens[..., -1]


def with_queries(prefixes: Integers, queries: Integers) -> Integers:
    """Each of `prefixes`, (..., T), followed by each of its `queries`, (..., q): tokens (..., q, T+1)."""
    shape = (*prefixes.shape[:-1], queries.shape[-1])
    tokens = np.empty((*shape, prefixes.shape[-1] + 1), dtype=prefixes.dtype)
    tokens[..., :-1], tokens[..., -1] = prefixes[..., None, :], queries
    return tokens


def scored_contexts(problem: Problem, tokens: Integers, every_position: bool) -> tuple[Integers, Floats]:
    """The context at each position that the loss scores, (..., positions), and each position's share of the loss.

    The positions before the first whole context have no row, and so no share.
    """
    if not every_position:
        return windows.number(tokens[..., None, -problem.order :], problem.states), np.ones(1)
    whole = np.arange(tokens.shape[-1]) >= problem.order - 1
    return windows.contexts(tokens, problem.states, problem.order), whole / whole.sum()


def draw_sequences(
    problem: Problem, kernels: Floats, prefixes: Integers, every_position: bool, rng: np.random.Generator | None
) -> Sequences:
    """Complete `prefixes`, (count, group, T), by a query drawn with `rng`; or, if it is None, by every query.

    The result is in the order of the prefixes, and the weights of each prefix sum to 1.
    """
    stack, each = np.moveaxis(kernels, -1, 0), np.arange(len(prefixes))[:, None]
    chances = problem.query_kernels(stack)[each, windows.number(prefixes[..., -problem.order :], problem.states)]
    queries = np.arange(problem.states)
    if rng is not None:
        queries = (rng.random((*prefixes.shape[:2], 1)) >= chances.cumsum(axis=2)[..., :-1]).sum(axis=2, keepdims=True)
        chances = np.ones(queries.shape)
    tokens = with_queries(prefixes, queries)
    contexts, shares = scored_contexts(problem, tokens, every_position)
    rows, weights = (each[..., None, None], contexts), chances[..., None] * shares
    entropy = (weights * chains.row_entropy(kernels).T[rows]).sum(axis=-1)
    targets = weights[..., None] * stack[rows]
    return Sequences(
        tokens.reshape(entropy.size, -1), targets.reshape(entropy.size, -1, problem.states), entropy.ravel()
    )


def independent_sequences(
    problem: Problem, count: int, rng: np.random.Generator, every_position: bool = False, sampled: bool = False
) -> Sequences:
    """`count` sequences, each of weight 1 and with a kernel, a chain and a query of its own.

    A target is the true row or, if `sampled`, one token from it. Within the sequence that is the token that follows.
    """
    kernels = batch_last(rejection.sample_kernels(problem.prior, count, rng))
    drawn = draw_sequences(problem, kernels, draw_prefixes(problem, kernels, 1, rng)[0], every_position, rng)
    if not sampled:
        return drawn
    sums = drawn.targets.cumsum(axis=2)
    following = (rng.random((*sums.shape[:2], 1)) * sums[..., -1:] >= sums[..., :-1]).sum(axis=2)
    if every_position:
        on_chain = int(problem.length) - (problem.query == "uniform")
        following[:, :on_chain] = drawn.tokens[:, 1 : on_chain + 1]
    return drawn._replace(targets=sums[..., -1:] * np.eye(problem.states)[following])

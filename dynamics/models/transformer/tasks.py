"""The three tasks: next token of a random Markov chain, induction heads, and dictionary lookup."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import dynamics
from dynamics._support import checks
from dynamics._support.arrays import Integers
from dynamics.data import windows

if TYPE_CHECKING:
    from dynamics.data.priors import Prior

Layout = Literal["same", "consecutive"]


class Batch(NamedTuple):
    """Sequences, and what the model should output at their last m positions.

    Attributes:
        tokens: (count, n), or (count, n, 2) for same-position pairs.
        targets: a law for each position, (count, m, outputs), or a symbol for each, (count, m).
    """

    tokens: Integers
    targets: NDArray[Any]


def markov(prior: "Prior", length: int, count: int, rng: np.random.Generator) -> Batch:
    """Chains x_0..x_T, each from a fresh kernel. A position's target is the true law of the next token.

    Args:
        prior: the law of the kernels, on S tokens.
        length: T.
        count: the number of sequences.
        rng: the source of the draws.

    Returns:
        Tokens (count, T+1) and targets (count, T+1, S).
    """
    kernels = dynamics.sample_kernels(prior, count, rng)
    tokens = dynamics.sample_chains(kernels, checks.integer("length", length, prior.order) + 1, rng)
    contexts = windows.contexts(tokens, prior.states, prior.order)[:, prior.order - 1 :]
    targets = np.full((*tokens.shape, prior.states), 1 / prior.states)
    targets[:, prior.order - 1 :] = kernels[np.arange(count)[:, None], contexts]
    return Batch(tokens, targets)


def corrupt(tokens: Integers, states: int, noise: float, rng: np.random.Generator) -> Integers:
    """`tokens` with each one replaced, with probability `noise`, by a uniform draw from the other symbols.

    Args:
        tokens: symbols from 0 to `states` - 1, of any shape, which the result shares.
        states: the number of symbols.
        noise: the chance of a replacement.
        rng: the source of the draws.
    """
    if not 0 <= checks.real("noise", noise) <= 1:
        raise ValueError(f"noise is {noise!r}; give a probability from 0 to 1.")
    return (tokens + (rng.random(tokens.shape) < noise) * rng.integers(1, states, tokens.shape)) % states


def induction_answers(tokens: ArrayLike, states: int) -> Integers:
    """At each position, the token that followed the latest earlier occurrence of its token, or `states` for ⊥.

    Args:
        tokens: (..., n), which is also the result's shape.
        states: the number of symbols.
    """
    array = checks.tokens(tokens, states)
    order = np.argsort(array, axis=-1, kind="stable")
    repeated = np.diff(np.take_along_axis(array, order, -1), prepend=-1) == 0
    followers = np.take_along_axis(np.roll(array, -1, -1), np.roll(order, 1, -1), -1)
    answers = np.empty_like(array)
    np.put_along_axis(answers, order, np.where(repeated, followers, states), -1)
    return answers


def dictionary_tokens(keys: ArrayLike, values: ArrayLike, queries: ArrayLike, symbols: int, layout: Layout) -> Integers:
    """The input that lists the pairs (keys[j], values[j]) and then asks for each of `queries`.

    With `layout="consecutive"` it is k_1 v_1 ... k_n v_n q_1 ... q_m. With "same", a position holds two symbols:
    (k_j, v_j) for a pair and (blank, q) for a query, where the blank is the symbol `symbols`.

    Args:
        keys: (..., n).
        values: (..., n).
        queries: (..., m).
        symbols: the number of symbols, N.
        layout: "consecutive" or "same".

    Returns:
        (..., 2n + m) if consecutive, else (..., n + m, 2).
    """
    keys, values, queries = (checks.tokens(part, symbols) for part in (keys, values, queries))
    if keys.shape != values.shape or keys.shape[:-1] != queries.shape[:-1]:
        raise ValueError(f"keys, values and queries have shapes {keys.shape, values.shape, queries.shape}; match them.")
    pairs = np.stack([keys, values], -1)
    if checks.choice("layout", layout, Layout) == "same":
        return np.concatenate([pairs, np.stack([np.full_like(queries, symbols), queries], -1)], -2)
    return np.concatenate([pairs.reshape(*keys.shape[:-1], -1), queries], -1)


def dictionary(symbols: int, pairs: int, queries: int, layout: Layout, count: int, rng: np.random.Generator) -> Batch:
    """Random dictionaries with distinct keys and independent uniform values. Each query is one of the keys.

    Args:
        symbols: the number of symbols, N.
        pairs: the number of pairs, n.
        queries: the number of queries, m.
        layout: as for `dictionary_tokens`, which gives the tokens' shape.
        count: the number of dictionaries.
        rng: the source of the draws.

    Returns:
        The tokens, and the right values as targets, (count, m).
    """
    pairs = checks.integer("pairs", pairs, 1, symbols)
    keys = np.stack([rng.choice(symbols, pairs, replace=False) for _ in range(checks.integer("count", count, 1))])
    values = rng.integers(symbols, size=keys.shape)
    asked = np.arange(count)[:, None], rng.integers(pairs, size=(count, checks.integer("queries", queries, 1)))
    return Batch(dictionary_tokens(keys, values, keys[asked], symbols, layout), values[asked])

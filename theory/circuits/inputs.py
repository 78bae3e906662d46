"""Families of inputs for testing the constructions. Each function returns sequences along the first axis."""

import itertools
import math

import numpy as np

from dynamics._support.arrays import Integers
from dynamics.data import windows
from dynamics.models.transformer import tasks


def longest_exhaustive(states: int, budget: int) -> int:
    """The greatest size at which there are at most `budget` sequences, or 1."""
    return max(int(np.log(budget + 0.5) / np.log(states)), 1)


def families(states: int, order: int, size: int, count: int, rng: np.random.Generator) -> dict[str, Integers]:
    """Random, constant, periodic, nearly periodic and worst-case sequences.

    Uniform tokens seldom repeat a long context, so half of the random ones use only two of the symbols.
    """
    uniform = rng.integers(states, size=(count, size))
    uniform[1::2] = np.where(rng.integers(2, size=uniform[1::2].shape), 0, states - 1)
    periods = sorted({2, order, order + 1, states} - {1})
    periodic = [np.arange(size) % period % states for period in periods]
    return {
        "random": uniform,
        "constant": np.outer([0, states - 1], np.ones(size, dtype=int)),
        "periodic": np.array([*periodic, np.arange(size) % (order + 1) == 0]),
        "echoes": echoes(states, order, size, count, rng),
        "worst-case": near_misses(size),
    }


def probes(states: int, order: int, length: int, rng: np.random.Generator) -> Integers:
    """A few inputs for measurements that are repeated many times: the worst cases, two echoes and two random ones."""
    found = families(states, order, length + 1, 2, rng)
    return np.concatenate([found[name] for name in ("worst-case", "echoes", "random")])


def echoes(states: int, order: int, size: int, count: int, rng: np.random.Generator) -> Integers:
    """A random phrase repeated with a slip now and then, so that even long contexts have matches and near misses."""
    phrases = rng.integers(states, size=(count, order + 2))[:, np.arange(size) % (order + 2)]
    return tasks.corrupt(phrases, states, 1 / (2 * order + 4), rng)


def near_misses(size: int) -> Integers:
    """Inputs whose last position has one match, and a near miss with another answer almost everywhere else.

    The first is all zeros but for ones at T/2, T/2+1 and T: for a k-gram, the misses differ only in the lightest
    token. In the second, the only match is as far back as it can be. The third starts with a short window that
    looks like the later full ones.
    """
    tokens = np.zeros((3, size), dtype=int)
    tokens[0, [(size - 1) // 2, (size + 1) // 2, -1]] = 1
    tokens[1, [0, 1, -1]] = 1
    tokens[2, 1] = 1
    return tokens


def dictionaries(symbols: int, pairs: int, budget: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Keys and values of every dictionary if there are at most `budget`, else of a few.

    Those few have random keys or neighbouring ones, and values that are random, constant, periodic or the keys.
    """
    if pairs < 8 and math.perm(symbols, pairs) * symbols**pairs <= budget:
        keys, values = np.array(list(itertools.permutations(range(symbols), pairs))), windows.every(symbols, pairs)
        return keys.repeat(len(values), 0), np.tile(values, (len(keys), 1))
    keys = np.array([np.arange(pairs), *(rng.choice(symbols, pairs, replace=False) for _ in range(3))])
    kinds = [rng.integers(symbols, size=keys.shape), 0 * keys, 0 * keys + np.arange(pairs) % 2, np.roll(keys, 1, 1)]
    return np.tile(keys, (len(kinds), 1)), np.concatenate(kinds)

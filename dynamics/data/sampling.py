"""Drawing token sequences from kernels."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics._support.compiling import compiled
from dynamics.data import windows
from dynamics.data.kernels import stochastic

_SHUFFLES = 256


@compiled
def _walk(
    thresholds: Floats,
    uniforms: Floats,
    offsets: Floats,
    contexts: Integers,
    visits: Integers,
    tokens: Integers,
    first: int,
) -> None:
    kernels, rows, states = thresholds.shape
    stacks, group = uniforms.shape[1], offsets.shape[1]
    for kernel in range(kernels):
        for position in range(first, tokens.shape[2]):
            for member in range(group):  # innermost, so that the members' dependent loads overlap
                stack = tokens[kernel, member, position - 1] if stacks > 1 else 0
                visit = visits[kernel, member, stack]
                draw = uniforms[kernel, stack, visit] + offsets[(visit * stacks + stack) % _SHUFFLES, member]
                draw -= draw >= 1.0
                visits[kernel, member, stack] = visit + 1
                context, token = contexts[kernel, member], 0
                for column in range(states - 1):
                    token += draw >= thresholds[kernel, context, column]
                tokens[kernel, member, position] = token
                contexts[kernel, member] = token if rows == states else (context * states + token) % rows


@cache
def _strata(group: int) -> Floats:
    """Shuffles of 0, 1/group, 2/group, ... They can be fixed, because the numbers that they are added to are random."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(group) / group, (_SHUFFLES, 1)), axis=1)


def sample_groups(
    kernels: Floats, initial: Floats, tokens: int, group: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """`group` chains from each kernel: tokens (count, group, tokens) and each chain's last context (count, group).

    `initial`, (count, contexts), is the law of the first context. Each chain has exactly the kernel's law, but the
    chains of a group are stratified: on their n-th departure from a token, the members share one uniform number and
    add to it a shuffle of 0, 1/group, 2/group, ... Their pooled transition counts are then much closer to the kernel
    than those of independent chains.
    """
    count, contexts, states = kernels.shape
    order = round(np.log(contexts) / np.log(states))
    offsets = _strata(group)
    draws = (rng.random((count, 1)) + offsets[-1]) % 1.0
    context = (draws[:, :, None] >= initial.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    result = np.empty((count, group, max(tokens, order)), dtype=np.int32)
    result[..., :order] = windows.tokens(context, states, order)
    stacks = states if group > 1 else 1
    visits = np.zeros((count, group, stacks), dtype=np.int64)
    thresholds = np.ascontiguousarray(kernels.cumsum(axis=2))
    _walk(thresholds, rng.random((count, stacks, tokens)), offsets, context, visits, result, order)
    return result[..., :tokens], context


def sample_chains(kernels: ArrayLike, tokens: int, rng: np.random.Generator) -> Integers:
    """Draw one independent chain from each kernel. Its first k tokens are uniform.

    Args:
        kernels: one kernel (S^k, S), or a stack (count, S^k, S).
        tokens: how many tokens a chain has.
        rng: the source of randomness.

    Returns:
        Integers, (count, tokens).
    """
    stack, _ = stochastic(kernels)
    initial = np.full(stack.shape[:2], 1 / stack.shape[1])
    return sample_groups(stack, initial, checks.integer("tokens", tokens, 1), 1, rng)[0][:, 0]

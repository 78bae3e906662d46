"""What the loss without the norm has beyond its first order in a, on sampled sequences.

Each sequence's own first-order term is subtracted, which leaves little variance. Past `LONGEST_WHOLE` the
sequences are folded: each late position stands for a stretch of real ones, and the lags past the short sequence's start
see its mean token.
"""

import numpy as np

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics.data import chains
from dynamics.data.problem import Problem
from dynamics.engines.monte_carlo import weighted_sample
from dynamics.engines.reduced.layer_one import LayerOne
from dynamics.engines.reduced.layer_two import LayerTwo
from dynamics.engines.reduced.network import by_group, one_hot
from dynamics.engines.small_a.lag_sums import Attention

LONGEST_WHOLE = 1024
_SETTLING, _DRIFT = 120, 0.01
_FOLDED, _FEW_STATES = 512, 8
_CHUNK_ENTRIES = 2**16


def sampled_length(problem: Problem, kernels: Floats) -> int:
    """The T of the sequences, given some typical `kernels`, (count, S, S).

    A folded sequence cannot stand for a chain that is still drifting after its first positions. Such chains have next
    to no signal beside those that mix, so they are kept whole only if they are most of the prior.
    """
    length = int(problem.length)
    if length <= LONGEST_WHOLE:
        return length
    early, late = (chains.steps(batch_last(kernels), steps) for steps in (_SETTLING, length // _SETTLING * _SETTLING))
    if np.median(abs(early - late).max(axis=(0, 1))) > _DRIFT:
        return length
    return _FOLDED if problem.states <= _FEW_STATES else LONGEST_WHOLE


def _fold(short: int, length: int) -> tuple[Integers, Floats]:
    """The real position of each of 0..short, and for all but the last, how many real positions it stands for.

    The first quarter are themselves. Half of the rest are spread evenly in n, and half evenly in log n.
    """
    if short == length:
        return np.arange(length + 1), np.ones(length)
    kept, even = short // 4, np.linspace(0, 1, 4 * short)
    grid = kept * (length / kept) ** even
    late = np.interp(np.linspace(0, 2, short - kept + 1), even + (grid - kept) / (length - kept), grid)
    edges = np.concatenate([np.arange(kept), late])
    real = np.maximum(((edges[:-1] + edges[1:]) / 2).astype(int), np.arange(short))
    return np.append(real, length), np.diff(edges)


class Remainder:
    """L(a) - L(0) - a·L'(0) on about `samples` fixed sequences, in replicates.

    Args:
        short: their T, from `sampled_length`.
        keep: whether to keep what does not depend on the parameters, for many calls.
    """

    def __init__(self, problem: Problem, samples: int, short: int, rng: np.random.Generator, keep: bool) -> None:
        self.problem, self.short, length = problem, short, int(problem.length)
        self.folded = self.short < length
        self.real, self.counts = _fold(self.short, length)
        shortened = Problem(problem.prior, self.short, problem.query, problem.start) if self.folded else problem
        self.prefixes, joint = by_group(weighted_sample(shortened, samples, rng, edges=False), problem.states)
        self.joint = joint[:, 0]
        at_once = max(1, _CHUNK_ENTRIES // (problem.states * (self.short + 1 + problem.states)))
        groups, members = self.prefixes.shape[:2]
        step = max(1, at_once // members)
        self.parts = [
            np.s_[g : g + step, m : m + at_once] for g in range(0, groups, step) for m in range(0, members, at_once)
        ]
        self._kept: dict[int, tuple[Floats, ...]] | None = {} if keep else None

    def _at_zero(self, index: int) -> tuple[Floats, ...]:
        """A part's one-hot tokens, those weighted by their counts, their mean, and `LayerTwo.loss` at a = 0."""
        if self._kept and index in self._kept:
            return self._kept[index]
        tokens = one_hot(self.prefixes[self.parts[index]], self.problem.states)
        values = tokens[..., :-1] * self.counts
        flat = LayerTwo(values, values[..., 0], values, 0.0).loss(self.joint[self.parts[index]], self.problem.eps)
        result = tokens, values, values.sum(axis=-1) / self.counts.sum(), flat[0], *flat[2:]
        if self._kept is not None:
            self._kept[index] = result
        return result

    def __call__(self, theta: Floats, attention: Attention) -> tuple[Floats, Floats, Floats]:
        """Each replicate's value, its gradient in a and the near lags, and its derivatives in the `shares`' logarithms.

        A position's share is the part of its attention that falls within the short sequence.
        """
        a, layer_one = float(theta[0]), LayerOne(theta[1 : self.short + 2], self.short)
        real, folded = (attention.cells.of(where) for where in (self.real, np.arange(self.short + 1)))
        shares = attention.inverses[real] / attention.inverses[folded]

        def work(index: int) -> tuple[Floats, Floats, Floats]:
            tokens, values, mean, flat_loss, flat_d, flat_own = self._at_zero(index)
            scores, last, pullback = layer_one(tokens)
            own = np.einsum("...ss->...s", last)
            if self.folded:  # a shift that all positions share cancels in the softmax
                scores, own = (scores - mean[..., None]) * shares[:-1], (own - mean) * shares[-1]
            loss, slope, d_logits, d_own = LayerTwo(scores, own, values, a).loss(
                self.joint[self.parts[index]], self.problem.eps
            )
            flat_slope = (np.vecdot(flat_d, scores) + flat_own * own).sum(axis=-1)
            d_logits -= flat_d
            d_own -= flat_own
            d_shares = np.zeros((len(tokens), self.short + 1))
            if self.folded:
                d_shares[:, :-1], d_shares[:, -1] = (
                    np.einsum("gmqn,gmqn->gn", d_logits, scores),
                    (d_own * own).sum(axis=(1, 2)),
                )
                d_logits *= shares[:-1]
                d_own *= shares[-1]
            near = a * pullback(d_logits, d_own[..., None] * np.eye(d_own.shape[-1]))
            value = (loss - flat_loss - a * flat_slope).sum(axis=1)
            return value, np.column_stack([(slope - flat_slope).sum(axis=1), near]), a * d_shares

        count = len(self.prefixes)
        totals = np.zeros(count), np.zeros((count, 1 + len(layer_one.p))), np.zeros((count, self.short + 1))
        for part, results in zip(self.parts, parallel.ordered_map(work, range(len(self.parts))), strict=True):
            for total, result in zip(totals, results, strict=True):
                total[part[0]] += result
        return totals

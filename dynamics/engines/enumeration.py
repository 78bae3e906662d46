"""The `enumerate` engine: a sum over every sequence."""

import math

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains, counting, windows
from dynamics.data.averaging import replicate_means
from dynamics.data.draws import REPLICATES, Draws
from dynamics.data.priors import DirichletPrior
from dynamics.data.sequences import scored_contexts
from dynamics.engines import costs
from dynamics.engines.sample import Sample, compact
from dynamics.engines.weighing import Weighing

MAX_SEQUENCES = 2**22
"""The largest S^(T+1)."""
_MAX_WEIGHTS = 2**28
_CHUNK_ENTRIES = 2**19


class Enumeration(Weighing):
    """Exact in the sequences, for any model.

    Dirichlet rows on a chain with a uniform start integrate out, and a finite prior is a finite sum. Other priors are
    averaged by quadrature.
    """

    name = "enumerate"

    def plan(self) -> tuple[float, int]:
        problem, states = self.problem, self.problem.states
        remedy = "transfer for a narrow window, or monte-carlo"
        if (problem.length + 1) * math.log2(states) > math.log2(MAX_SEQUENCES):
            raise self.refusal(
                f"sums {states}^(T+1) sequences, and at T = {problem.length} that is past {MAX_SEQUENCES:,}", remedy
            )
        self._length = int(problem.length)
        self._conjugate = (
            isinstance(problem.prior, DirichletPrior) and problem.start == "uniform" and not problem.parents
        )
        self.exact = self.exact or self._conjugate
        count, positions = states ** (self._length + 1), 1 + self._length * self.evaluator.every_position
        sets = 1 if self.exact else REPLICATES
        if sets * count * positions * states > _MAX_WEIGHTS:
            raise self.refusal(f"would hold over {_MAX_WEIGHTS:,} weights", remedy)
        self.overhead += count * self.evaluator.seconds * (sets if self.calls == 1 else math.sqrt(sets))
        each = costs.sequence_weights(states, self._length, positions)
        default = costs.fitting(costs.ESTIMATE, each, 64, 2**13)
        self.once = each * (
            problem.contexts if self._conjugate else len(getattr(problem.prior, "kernels", ())) or default
        )
        return (1e-12, default) if self._conjugate or self.calls > 1 else (each, default)

    def _integrated(self, tokens: Integers, alpha: float) -> tuple[Floats, Floats]:
        """Under Dirichlet rows, the targets of each sequence and its share of L*, from its posterior."""
        from scipy.special import digamma

        problem, uniform = self.problem, self.problem.query == "uniform"  # then the step to x_T is no transition
        posterior = alpha + counting.transition_counts(
            tokens[:, :-1] if uniform else tokens, problem.states, problem.order
        )
        totals, rising = posterior.sum(axis=2), np.arange(self._length + 1)
        gains = [np.append(0.0, np.log(start + rising).cumsum()) for start in (alpha, problem.states * alpha)]
        logs = gains[0][np.rint(posterior - alpha).astype(int)].sum(axis=2)
        logs -= gains[1][np.rint(totals - problem.states * alpha).astype(int)]
        contexts, shares = scored_contexts(problem, tokens, self.evaluator.every_position)
        weights = np.exp(logs.sum(axis=1))[:, None] * shares / (problem.contexts * problem.states**uniform)
        rows = np.arange(len(tokens))[:, None], contexts
        means = posterior[rows] / totals[rows][..., None]
        entropy = digamma(totals[rows] + 1) - (means * digamma(posterior[rows] + 1)).sum(axis=2)
        return weights[..., None] * means, (weights * entropy).sum()

    def _law(self, kernels: Floats) -> Floats:
        """The probability of every sequence x_0..x_T under each kernel, (sequences, count)."""
        problem, (_, states, count) = self.problem, kernels.shape
        law = initial = problem.initial_law(kernels)
        for position in range(problem.order, self._length):
            if problem.parents is None:
                law = chains.extend(law, kernels).reshape(-1, count)
            elif (parent := problem.parents[position]) < 0:
                law = (law[:, None] * initial).reshape(-1, count)
            else:
                law = (law.reshape(states**parent, states, -1, 1, count) * kernels[:, None]).reshape(-1, count)
        return chains.extend(law, problem.query_kernels(kernels)).reshape(-1, count)

    def draw(self, seed: int, number: int) -> Sample:
        problem, states = self.problem, self.problem.states
        count = states ** (self._length + 1)
        pieces = np.array_split(
            np.arange(count), 1 + count * (self._length + problem.contexts * states) // _CHUNK_ENTRIES
        )
        parts = [compact(windows.tokens(piece, states, self._length + 1), states) for piece in pieces]
        tokens = np.concatenate(parts)
        if isinstance(problem.prior, DirichletPrior) and self._conjugate:
            targets, entropy = zip(*(self._integrated(part, problem.prior.alpha) for part in parts), strict=True)
            return Sample([tokens], [np.concatenate(targets)[None]], np.array([sum(entropy)]), count)
        contexts, shares = scored_contexts(problem, tokens, self.evaluator.every_position)

        def weighed(kernels: Floats, _: int) -> Floats:
            weights = self._law(kernels)[:, None] * shares[:, None]
            entropy = np.einsum("npk,npk->k", weights, chains.row_entropy(kernels)[contexts])
            return np.column_stack([entropy, (weights[:, :, None] * kernels[contexts]).reshape(-1, len(entropy)).T])

        draws = Draws(problem, self.samples, np.random.default_rng(seed))
        means = replicate_means(draws, weighed, _CHUNK_ENTRIES // (contexts.size * states))
        return Sample([tokens], [means[:, 1:].reshape(len(means), count, -1, states)], means[:, 0], count)

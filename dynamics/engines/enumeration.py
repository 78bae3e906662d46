"""The `enumerate` engine: a sum over every sequence."""

import math
from functools import cached_property

import numpy as np
from scipy import special

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains, windows
from dynamics.data.averaging import replicate_means
from dynamics.data.draws import REPLICATES, Draws
from dynamics.data.priors import DirichletPrior
from dynamics.engines.base import UnbiasedEngine, rows
from dynamics.reduced.network import Network, sequence_seconds

MAX_SEQUENCES = 2**22
"""The largest S^(T+1)."""
_CHUNK_ENTRIES = 2**17


class Enumeration(UnbiasedEngine):
    """Exact in the sequences, for any p.

    Dirichlet rows with a uniform start integrate out, and a finite prior is a finite sum. Other priors are
    averaged by quadrature.
    """

    name = "enumerate"

    def plan(self) -> tuple[float, int]:
        problem = self.problem
        if (problem.length + 1) * math.log2(problem.states) > math.log2(MAX_SEQUENCES):
            cause = f"sums {problem.states}^(T+1) sequences, and at T = {problem.length} that is past {MAX_SEQUENCES:,}"
            raise self.refusal(cause, "transfer for a narrow window, or monte-carlo")
        self.length = int(problem.length)
        self._conjugate = isinstance(problem.prior, DirichletPrior) and problem.start == "uniform"
        self.exact = self.exact or self._conjugate
        prefixes = problem.states**self.length
        once = prefixes * sequence_seconds(problem.states, self.length, self.window)
        self.setup = once * (2 if self.exact else REPLICATES)
        return 1e-12 if self._conjugate else 1e-8 * prefixes * problem.states**2 + 1e-6, 2**13

    @cached_property
    def _prefixes(self) -> Integers:
        return windows.every(self.problem.states, self.length).astype(np.int8 if self.problem.states < 128 else int)

    def _integrated(self, prefixes: Integers, alpha: float) -> tuple[Floats, Floats]:
        """Under Dirichlet rows, each prefix's weights on (x_T, x_{T+1}) and its share of L*, by Pólya's urn."""
        problem, each = self.problem, np.arange(len(prefixes))
        states, order = problem.states, problem.order
        counts = np.full((len(prefixes), problem.contexts, states), alpha)
        context = windows.number(prefixes[:, :order], states)
        weight = np.full(len(prefixes), 1 / problem.contexts)
        for token in prefixes.T[order:]:
            weight *= counts[each, context, token] / counts[each, context].sum(axis=1)
            counts[each, context, token] += 1
            context = (context * states + token) % problem.contexts
        last = counts[each, context]
        queries = weight[:, None] * problem.query_kernels(last / last.sum(axis=1, keepdims=True))
        after = problem.next_contexts(context)
        posterior = counts[each[:, None], after]
        if problem.query == "chain":  # the step to x_T is then a transition, and counts if it stays in its row
            posterior += (after == context[:, None])[..., None] * np.eye(states)
        total = posterior.sum(axis=2)
        targets = posterior / total[..., None]
        entropy = special.digamma(total + 1) - (targets * special.digamma(posterior + 1)).sum(axis=2)
        return queries[..., None] * targets, (queries * entropy).sum(axis=1)

    def _weighed(self, kernels: Floats, _: int) -> Floats:
        """For each kernel, L* and then the probability of every sequence x_0..x_{T+1}."""
        problem, count = self.problem, kernels.shape[2]
        law = problem.initial_law(kernels)
        for _ in range(self.length - problem.order):
            law = chains.extend(law, kernels).reshape(-1, count)
        law = chains.extend(law, problem.query_kernels(kernels)).reshape(-1, count)
        entropy = np.einsum("wck,ck->k", law.reshape(-1, problem.contexts, count), chains.row_entropy(kernels))
        return np.column_stack([entropy, chains.extend(law, kernels).reshape(-1, count).T])

    def replicates(self, p: Floats, a: float, seed: int) -> Floats:
        problem, states = self.problem, self.problem.states
        network = Network(problem.model, states, self.length, p, a, self.norm)
        size = max(1, _CHUNK_ENTRIES // (states * (self.length + 1 + problem.contexts)))
        parts = [slice(first, first + size) for first in range(0, len(self._prefixes), size)]

        def row(part: slice, joint: Floats, entropy: float) -> Floats:
            return rows(np.array([entropy]), *network.gradient(self._prefixes[None, part], joint[None], problem.eps))[0]

        if isinstance(prior := problem.prior, DirichletPrior) and self._conjugate:

            def integrated(part: slice) -> Floats:
                joint, entropy = self._integrated(self._prefixes[part], prior.alpha)
                return row(part, joint, entropy.sum())

            return np.sum(list(parallel.ordered_map(integrated, parts)), axis=0)[None]

        def weighed(mean: Floats) -> Floats:
            joint = mean[1:].reshape(-1, states, states)
            return np.sum([row(part, joint[part], mean[0] / len(parts)) for part in parts], axis=0)

        draws = Draws(problem, self.samples, np.random.default_rng(seed))
        means = replicate_means(draws, self._weighed, 2**19 // states ** (self.length + 2))
        return np.array(list(parallel.ordered_map(weighed, means)))

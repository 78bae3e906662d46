"""A window model at T = ∞, where layer 2's sums become means under the stationary law."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains
from dynamics.data.problem import Problem
from dynamics.engines import costs
from dynamics.engines.log_loss import cross_entropy, rows
from dynamics.engines.scores import Scores

_WIDEST_SPREAD = 600.0


def seconds(problem: Problem, spans: tuple[int, int], columns: int) -> float:
    """A rough cost of `WindowSum` for one kernel."""
    keys, queries = (float(problem.states) ** min(max(span, problem.order), 60) for span in (spans[0], spans[1] + 1))
    return costs.window_sum(problem.states, problem.contexts, keys, queries, columns + 1)


class WindowSum:
    """A finite sum over pairs of a key's and a query's window, for a table of the late positions."""

    def __init__(self, problem: Problem, scores: Scores) -> None:
        self.problem, self.scores = problem, scores
        slopes = np.empty((0, *scores.logits.shape)) if scores.slopes is None else scores.slopes
        table = np.concatenate([scores.weights[None], scores.weights * slopes])
        self.queries, _, self.keys, values = scores.logits.shape
        self.table = np.ascontiguousarray(np.moveaxis(table.reshape(-1, self.keys, values), 2, 0))
        self.chunk = max(1, 2**18 // max(problem.states * max(self.table.shape[1:]), scores.columns))

    def __call__(self, kernels: Floats, law: Floats) -> Floats:
        """From kernels (contexts, S, count) and their stationary laws, one of `rows` for each."""
        problem, scores = self.problem, self.scores
        contexts, states, count = kernels.shape
        while len(law) < max(self.keys, self.queries // states):
            law = chains.extend(law, kernels).reshape(-1, count)
        pairs = chains.extend(law, kernels).reshape(-1, self.keys, states, count).sum(axis=0).swapaxes(0, 1)
        ends = chains.extend(law, problem.query_kernels(kernels)).reshape(-1, max(self.queries, contexts), count).sum(0)
        joint = chains.extend(ends, kernels).reshape(-1, self.queries, states, count).sum(axis=0).swapaxes(0, 1)
        sums = (self.table @ pairs).reshape(states, -1, self.queries, count)  # token, weight or slope, query, kernel
        terms, d_sums = cross_entropy(sums[:, 0], joint, problem.eps, axis=0)
        if scores.spread > _WIDEST_SPREAD:  # sums of 0 may then have underflowed
            terms[(joint > 0) & ~sums[:, 0].any(axis=0)] = np.nan
        if scores.slopes is None:
            gradient = (np.einsum("sqk,swk->kqws", d_sums, pairs) * scores.weights[:, 0]).reshape(count, -1)
        else:
            gradient = np.einsum("sdqk,sqk->kd", sums[:, 1:], d_sums)
        entropy = np.einsum("qck,ck->k", ends.reshape(-1, contexts, count), chains.row_entropy(kernels))
        return rows(entropy, terms.sum(axis=(0, 1)), gradient)

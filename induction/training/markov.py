"""What is measured of a model trained on Markov chains, on kernels that training never saw.

Losses are cross-entropies in nats, averaged over all positions. They are taken against the posterior law of the
next token, which has the same mean as the sampled token and far less noise.
"""

from functools import cached_property
from typing import Any

import numpy as np

import dynamics
import theory
from dynamics.data.averaging import summarise
from dynamics.models.transformer import Transformer, tasks
from induction.training.markov_job import MarkovJob, divergence
from theory.estimators import follower_counts

NOISE = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3)
BITS = (2, 3, 4, 5, 6, 8, 12, 16)
_POSITIONS = 2**17
"""About how many positions a test set has."""
_LAGS, _SHOWN = 64, 64
"""The most lags reported, and the most positions in a stored attention map."""


def ideal_attention(tokens: np.ndarray, order: int) -> np.ndarray:
    """The induction head's map, (..., n, n): even over the keys whose last k tokens are the query's, else 0."""
    size = tokens.shape[-1]
    same, matches = tokens[..., :, None] == tokens[..., None, :], np.tri(size, dtype=bool)
    for lag in range(order):
        shifted = np.zeros_like(same)
        shifted[..., lag:, lag + 1 :] = same[..., : size - lag, : size - lag - 1]
        matches = matches & shifted
    return matches / np.maximum(matches.sum(-1, keepdims=True), 1)


class Examination:
    """One trained model on its job's test set."""

    def __init__(self, job: MarkovJob, model: Transformer) -> None:
        self.job, self.model = job, model
        self.tokens = job.sample(max(_POSITIONS // job.entries * 2, 32), job.rng("test")).tokens
        self.truth = theory.bayes_predictor(job.prior, self.tokens)

    @cached_property
    def lower_orders(self) -> np.ndarray:
        """The excess loss of add-1 smoothing at each order below k, for each sequence."""
        counts = (follower_counts(self.tokens, self.job.states, order) + 1 for order in range(self.job.order))
        return np.array([divergence(self.truth, count / count.sum(-1, keepdims=True)) for count in counts])

    def losses(self) -> dict[str, Any]:
        """The loss beside the Bayes floor and the lower-order estimators, and the share of their gap that is closed."""
        floor = -(self.truth * np.log(self.truth)).sum(-1).mean(-1)
        excess, best = divergence(self.truth, self.model.predict(self.tokens)), self.lower_orders.mean(1).argmin()
        gap = self.lower_orders[best]
        left = excess.mean() / gap.mean()
        closed = 1 - left - (excess - left * gap) / gap.mean()  # the ratio, linearised so that it has an error
        samples = {"loss": floor + excess, "floor": floor, "excess": excess, "gap": gap, "closed": closed}
        values = {name: summarise(sample) for name, sample in samples.items()}
        return {
            **{name: mean for name, (mean, _) in values.items()},
            "stderr": {name: error for name, (_, error) in values.items()},
            "lower_order_excess": self.lower_orders.mean(1),
            "best_lower_order": best,
        }

    def attention(self) -> dict[str, Any]:
        """Layer 1's mean weight by lag at the last query, and the last layer's share of weight on the matches."""
        size = min(self.job.length + 1, 2048)
        tokens = self.tokens[: max(2**19 // size**2, 1), :size]
        layers = self.model.attention(tokens)
        first, last = layers[0].mean(1), layers[-1].mean(1)
        matches = ideal_attention(tokens, self.job.order) > 0
        even, defined = np.tri(size) / np.arange(1, size + 1)[:, None], max(matches.any(-1).sum(), 1)
        return {
            "lags": first[:, -1, ::-1].mean(0)[:_LAGS],
            "on_matches": (last * matches).sum() / defined,
            "on_matches_if_even": (even * matches).sum() / defined,
        }

    def maps(self) -> dict[str, np.ndarray]:
        """The first and last layers' attention on the first test sequence, averaged over heads, and the ideal."""
        tokens = self.tokens[0, :_SHOWN]
        layers = [layer.mean(0) for layer in self.model.attention(tokens)]
        stack = [layers[0], layers[-1], ideal_attention(tokens, self.job.order)]
        return {"tokens": tokens, "maps": np.array(stack, dtype=np.float32)}

    def robustness(self) -> dict[str, Any]:
        """Rows (level, excess loss, its error) when tokens are corrupted at test time, or weights are quantised.

        The target stays the clean chain's next token. Add-1 smoothing of the same noisy tokens is the reference.
        """
        job, quarter = self.job, len(self.tokens) // 4
        tokens, truth = self.tokens[:quarter], self.truth[:quarter]

        def row(level: float, law: np.ndarray) -> tuple[float, float, float]:
            return (level, *summarise(divergence(truth, law)))

        noisy = {level: tasks.corrupt(tokens, job.states, level, job.rng("noise")) for level in NOISE}
        return {
            "noise": [row(level, self.model.predict(x)) for level, x in noisy.items()],
            "noise_add_one": [row(level, theory.bayes_predictor(job.prior, x)) for level, x in noisy.items()],
            "quantised": [row(bits, self.model.quantised(bits).predict(tokens)) for bits in BITS],
        }


def reduced_lags(job: MarkovJob) -> np.ndarray:
    """The trained reduced model's weight by lag, on the same prior and length, with the last token on the chain."""
    problem = dynamics.Problem(job.prior, job.length, query="chain")
    return dynamics.solve(problem, method="flow", seed=job.seed).attention[:_LAGS]

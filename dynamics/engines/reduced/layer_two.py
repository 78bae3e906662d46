"""Layer 2 and the loss: f = Σ_n softmax(a z)_n e_{x_n}, for every value of the last token at once."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.engines.log_loss import cross_entropy

SAFE_A = 100
"""Scores lie in [0, 1], so up to this |a| no weight exp(a·score) can overflow or vanish."""


class LayerTwo:
    """Attention by a·score over n earlier positions and the last one.

    Args:
        scores: (..., x_T, n), for the positions whose tokens are `values`, one-hot (..., S, n).
        own_scores: (..., x_T), for position T, whose token is x_T.
    """

    def __init__(self, scores: Floats, own_scores: Floats, values: Floats, a: float) -> None:
        self.scores, self.own_scores, self.values, self.a = scores, own_scores, values, a
        self.weights, own = a * scores, a * own_scores
        if abs(a) > SAFE_A:
            top = np.maximum(self.weights.max(axis=-1, initial=-np.inf), own)
            self.weights -= top[..., None]
            own -= top
        np.exp(self.weights, out=self.weights)
        self.own_weights = np.exp(own)
        self.sums = self.weights @ values.swapaxes(-1, -2)
        np.einsum("...ss->...s", self.sums)[...] += self.own_weights

    def prediction(self) -> Floats:
        """f, (..., x_T, S)."""
        return self.sums / self.sums.sum(axis=-1, keepdims=True)

    def loss(self, joint: Floats, eps: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Against weights `joint` on (x_T, x_{T+1}): the loss, ∂/∂a, and ∂/∂(a·scores) and ∂/∂(a·own_scores)."""
        terms, d_sums = cross_entropy(self.sums, joint, eps, axis=-1)
        d_logits = d_sums @ self.values
        d_logits *= self.weights
        d_own = np.einsum("...ss->...s", d_sums) * self.own_weights
        grad_a = np.vecdot(d_logits, self.scores) + d_own * self.own_scores
        return np.einsum("...qs->...", terms), grad_a.sum(axis=-1), d_logits, d_own

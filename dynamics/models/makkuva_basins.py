"""The one-layer model of Makkuva et al. (arXiv 2406.03072), which can stick at the unigram."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import dynamics
from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics.models.losses import NO_EPS, cross_entropy
from dynamics.models.setup import Setup

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

SADDLE = -math.sqrt(0.5)
"""The w of the saddle, whose e is 0."""


@dataclass(frozen=True)
class Makkuva:
    """The logit of a next 1 after the token x is Δx + z, with Δ = e²(1 + 2w|w|) and the bias z at its optimum.

    The parameters are {"e": (), "w": ()}, and the outputs are logits.

    Args:
        p, q: the chain's chances of 0 → 1 and of 1 → 0.
    """

    p: float
    q: float

    @property
    def best_gap(self) -> float:
        """The Δ of the global minima, log((1-p)(1-q)/(pq))."""
        return math.log((1 - self.p) / self.p) + math.log((1 - self.q) / self.q)

    @staticmethod
    def gap(e: Any, w: Any) -> Any:
        """Δ, for numbers or arrays."""
        return e**2 * (1 + 2 * w * abs(w))

    @staticmethod
    def energy(e: Any, w: Any) -> Any:
        """e² - w² - sign(w) log|w|, which the flow conserves, for numbers or arrays. On w = 0, which stays so, NaN."""
        return e**2 - w**2 - np.sign(w) * np.log(np.where(w == 0, np.nan, abs(w)))

    def reaches_bigram(self, e: Any, w: Any) -> Any:
        """Whether the flow from (e, w) ends at a global minimum, for numbers or arrays. Nothing is trained."""
        passes_saddle = (w < 0) & (self.energy(e, w) > self.energy(0.0, SADDLE))
        right_sign = self.best_gap * self.gap(e, w) > 0
        return ((e != 0) & passes_saddle) | right_sign | math.isclose(self.p + self.q, 1)

    def __call__(self, params: Params, tokens: "Int[Array, ' T+1']") -> "Float[Array, ' 2']":
        import jax.numpy as jnp

        p, q, gap = self.p, self.q, self.gap(params["e"], params["w"])
        apart = math.log(abs(p - q)) if p != q else -math.inf
        # log(|p-q| + √((p-q)² + 4pq·e^Δ)). The optimal bias follows from it without cancellation.
        root = jnp.logaddexp(apart, jnp.logaddexp(2 * apart, math.log(4 * p * q) + gap) / 2)
        bias = root - math.log(2 * q) - gap if p >= q else math.log(2 * p) - root
        return jnp.array([0.0, gap * tokens[-1] + bias])

    def observe(self, params: Params) -> dict[str, Any]:
        """What a history keeps: `e`, `w`, the `gap` Δ and the `energy`."""
        return {**params, "gap": self.gap(**params), "energy": self.energy(**params)}

    def mechanism(self, params: Params) -> tuple[bool, str]:
        """Whether Δ is that of the bigram, and its value."""
        gap = float(self.gap(**params))
        learnt = abs(gap - self.best_gap) < max(0.01 * abs(self.best_gap), 1e-3)
        return learnt, f"Δ = {round(gap, 6) + 0:g}, where the bigram has {self.best_gap:.6g} and the unigram 0"


def makkuva(p: float = 0.5, q: float = 0.8, *, e: float = 0.5, w: float | None = None) -> Setup:
    """Makkuva et al.'s model on one stationary binary chain, under the cross-entropy. Its loss is exact.

    Args:
        p, q: the chances of 0 → 1 and of 1 → 0.
        e, w: the start. The default w lies in the bigram's basin: 0.5, or -1 if p + q > 1, where a small start sticks.

    Returns:
        The `Setup`, with one stage that moves both parameters.

    Example:
        >>> import dynamics
        >>> [dynamics.descend(*dynamics.models.makkuva(0.9, 0.9, e=e, w=-0.3)).outcome for e in (0.5, 1.0)]
        ['stuck', 'converged']
    """
    p, q = checks.real("p", p, 0, 1), checks.real("q", q, 0, 1)
    w = (-1.0 if p + q > 1 else 0.5) if w is None else w
    start = {"e": checks.real("e", e, -1e3, 1e3), "w": checks.real("w", w, -1e3, 1e3)}
    problem = dynamics.Problem(dynamics.FinitePrior([[1 - p, p], [q, 1 - q]]), 1, "chain", "stationary", NO_EPS)
    return Setup(dynamics.Objective(problem, Makkuva(p, q), loss=cross_entropy, logits=True), start)

"""Costs of a next token for models that return logits, to pass to `Objective` as `loss`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

NO_EPS = 1e-100
"""The ε of a problem whose paper has none. It is lost in rounding beside any probability above 1e-84."""


def cross_entropy(logits: "Float[Array, ' S']", token: "Int[Array, '']") -> "Float[Array, '']":
    """-log softmax(logits)[token], with no ε."""
    import jax

    return -jax.nn.log_softmax(logits)[token]


@dataclass(frozen=True)
class Margin:
    """(1/S) Σ_{s ≠ y} max(0, Δ + F(s) - F(y)), less its value at F = 0. At Δ = ∞ that is mean F - F(y).

    Args:
        width: Δ.
    """

    width: float

    def __call__(self, logits: "Float[Array, ' S']", token: "Int[Array, '']") -> "Float[Array, '']":
        import jax.numpy as jnp

        return jnp.maximum(logits - logits[token], -self.width).mean()

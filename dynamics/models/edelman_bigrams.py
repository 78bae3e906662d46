"""The minimal model of Edelman et al. (arXiv 2402.11004, first version), which learns unigrams and then bigrams."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import dynamics
from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics.models.losses import NO_EPS, Margin, cross_entropy
from dynamics.models.readings import diagonal_lead
from dynamics.models.setup import Setup
from dynamics.models.stage import Stage

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

MAX_LENGTH = 4096
_STEPS, _CLEAR = 2000, 1.5


@dataclass(frozen=True)
class Edelman:
    """Two layers of linear attention: F_m(s) = Σ_{n ≤ m} 1{x_n = s} Σ_{j ≤ n} v_j W[x_m, x_{n-j}].

    The parameters are {"v": (T+1,), "W": (S, S)}, with v by lag. The outputs are logits at every position.
    """

    def __call__(self, params: Params, tokens: "Int[Array, ' T+1']") -> "Float[Array, 'T+1 S']":
        import jax
        import jax.numpy as jnp

        v, matches = jnp.asarray(params["v"]), jnp.asarray(params["W"])
        one_hot = jax.nn.one_hot(tokens, len(matches), dtype=matches.dtype, axis=0)
        lags = jnp.arange(len(tokens)) - jnp.arange(len(tokens))[:, None]
        keys = one_hot @ jnp.where(lags >= 0, v[lags], 0.0)
        pairs = (one_hot[:, None] * keys) @ (lags >= 0).astype(keys.dtype)  # quicker than a cumulative sum
        return (pairs * (matches.T @ one_hot)).sum(axis=1).T

    def mechanism(self, params: Params) -> tuple[bool, str]:
        """Whether lag 1 is clearly heaviest and adds to the logit of what followed a match, and the heaviest lags."""
        v, lead = np.asarray(params["v"]), diagonal_lead(params["W"])
        heavy = np.argsort(-abs(v), kind="stable")[:3]
        text = ", ".join(f"v = {v[lag]:.3g} on lag {lag}" for lag in heavy)
        return bool(
            abs(v[1]) > _CLEAR * abs(np.delete(v, 1)).max() and v[1] * lead > 0
        ), f"{text}, and W's diagonal {lead:.3g} above the rest"


def _annealed_adam() -> Any:
    """The margin loss has kinks, at which the flow stalls. The large eps keeps noise from moving the far lags."""
    import optax

    return optax.adam(optax.cosine_decay_schedule(0.005, _STEPS), eps=0.01)


def edelman(states: int = 2, length: int = 99, loss: str = "margin", *, c: float = 0.02) -> Setup:
    """Edelman et al.'s model on stationary chains with flat Dirichlet rows, scored at every position.

    Args:
        states: the number of tokens, S.
        length: T. Their t is T + 1.
        loss: "cross-entropy", or "margin" in the limit where nothing clips, mean F - F(y). That limit has no minimum,
            so its stage trains the margin loss at Δ = 1, by Adam. Give a `Stage` of your own for steps on the limit.
        c: the start of every entry of v, and of W under the margin loss. Under the cross-entropy W starts at 0.

    Returns:
        The `Setup`, with one stage that moves everything.

    Example:
        >>> import dynamics
        >>> objective, params, _ = dynamics.models.edelman(states=2, length=5, loss="margin")
        >>> step = -objective.estimate(params).grad["W"]
        >>> bool(step[0, 0] > step[0, 1])  # the first step favours the diagonal
        True
    """
    margin = checks.choice("loss", loss, ("margin", "cross-entropy")) == "margin"
    length, c = checks.integer("length", length, 2, MAX_LENGTH), checks.real("c", c, -1e3, 1e3)
    problem = dynamics.Problem(dynamics.DirichletPrior(states), length, "chain", "stationary", NO_EPS)
    params = {"v": np.full(length + 1, c), "W": np.full((problem.states,) * 2, c * margin)}
    if not margin:
        return Setup(dynamics.Objective(problem, Edelman(), loss=cross_entropy, logits=True), params)
    limit, clipped = (
        dynamics.Objective(problem, Edelman(), loss=Margin(width), logits=True) for width in (math.inf, 1)
    )
    return Setup(limit, params, [Stage(objective=clipped, optimizer=_annealed_adam(), steps=_STEPS, batch=64)])

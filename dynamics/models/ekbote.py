"""The reduced model of Ekbote et al. (arXiv 2508.07208), and this project's extension of it to higher orders."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.layout import Params
from dynamics.data.problem import Problem
from dynamics.models.window import attend

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

MAX_WINDOW = 2**23
"""The most lags that p can hold."""
KEPT_LAGS = 4097
"""A history holds p and the attention for at most this many lags."""
MASKED = -1e300
"""Stands for a p of -inf."""
_WIDEST_FLAT = 16
_IN_USE = 0.01


@dataclass(frozen=True)
class Ekbote:
    """Layer 1 averages earlier tokens with weights softmax(p) by lag, and layer 2 attends by a·⟨key, query⟩.

    The parameters are {"p": (J+1,), "a": ()}. At order 1 the query is e_{x_T}. Above it, lag 0 is masked and the
    query is the next position's key.

    Args:
        states: the number of tokens, S.
        norm: whether keys and queries have unit length.
        order: the order k of the chains that it is meant for.
    """

    states: int
    norm: bool = False
    order: int = 1

    @property
    def first_lag(self) -> int:
        """The first lag that is not masked."""
        return int(self.order > 1)

    def maps(self, params: Params, tokens: "Int[Array, ' n']") -> "tuple[Float[Array, 'n n'], Float[Array, 'n n']]":
        """Layer 1's attention, and layer 2's logits with each position as the query. A row is a position's own."""
        import jax
        import jax.numpy as jnp

        p, masked = jnp.asarray(params["p"], float)[self.first_lag :], self.first_lag
        lags = jnp.arange(len(tokens))[:, None] - jnp.arange(len(tokens))
        weights = jax.nn.softmax(jnp.where((lags >= 0) & (lags < len(p)), p[lags.clip(0, len(p) - 1)], -jnp.inf))
        one_hot = jax.nn.one_hot(tokens, self.states, dtype=p.dtype)
        averages = weights @ one_hot
        averages = averages / jnp.linalg.norm(averages, axis=1, keepdims=True) if self.norm else averages
        keys, queries = jnp.roll(averages, masked, axis=0), averages if masked else one_hot
        visible = (lags >= 0) & (jnp.arange(len(tokens)) >= masked)
        first = jnp.pad(weights[: len(tokens) - masked], ((masked, 0), (0, 0)))
        return first, jnp.where(visible, params["a"] * queries @ keys.T, -jnp.inf)

    def __call__(self, params: Params, tokens: "Int[Array, ' T+1']") -> "Float[Array, ' S']":
        return attend(self.maps(params, tokens)[1][-1], tokens, self.states)

    def attention(self, p: Floats) -> Floats:
        """softmax(p) by lag, with 0 for a masked lag 0."""
        weights = np.zeros(len(p))
        np.exp(p[self.first_lag :] - p[self.first_lag :].max(), out=weights[self.first_lag :])
        return weights / weights.sum()

    def observe(self, params: Params) -> dict[str, Any]:
        """What a history keeps."""
        p = np.asarray(params["p"])
        return {"a": params["a"], "p": p[:KEPT_LAGS], "attention": self.attention(p)[:KEPT_LAGS]}

    def mechanism(self, params: Params) -> tuple[bool, str]:
        """Whether it is an induction head, and what it attends to.

        That needs a > 0 with lag 1 heaviest or, above order 1, with at least 1% of the weight on each of lags 1..k.
        """
        weights, a = self.attention(np.asarray(params["p"])), float(params["a"])
        heavy = [lag for lag in np.argsort(weights)[: -self.order - 3 : -1] if weights[lag] >= 0.05 * weights.max()]
        text = ", ".join(f"{weights[lag]:.1%} on lag {lag}" for lag in heavy) + f", with a = {a:.4g}"
        if self.order == 1:
            return bool(a > 0 and weights.argmax() == 1 and weights[1] > weights[0]), text
        return bool(a > 0 and (weights[1 : self.order + 1] > _IN_USE).sum() == self.order), text


def checked_window(problem: Problem, window: int | None = None) -> int:
    """The largest lag J. The default is T."""
    if window is None and problem.length > MAX_WINDOW:
        raise ValueError(f"At length {problem.length:,} p cannot hold every lag; give a window, such as 8.")
    widest = min(problem.length, MAX_WINDOW)
    return checks.integer("window", widest if window is None else window, int(problem.order > 1), widest)


def checked_params(problem: Problem, p: ArrayLike, a: Any) -> dict[str, Any]:
    """The positional scalars p_0..p_J, in which -inf masks a lag, and the attention scalar a."""
    scalars, masked = checks.finite_array("p", p, minus_infinity=MASKED), int(problem.order > 1)
    fewest, most = masked + 1, min(problem.length, MAX_WINDOW) + 1
    if scalars.ndim != 1 or not fewest <= scalars.size <= most:
        raise ValueError(f"p has shape {scalars.shape}; give a vector of {fewest} to {most:,} entries, one a lag.")
    if abs(scalars).max() > -MASKED:
        raise ValueError("p has an entry beyond 1e300; a gap of 1000 already gives a lag no weight.")
    if scalars[masked:].max() == MASKED:
        raise ValueError("p masks every lag; give at least one a finite value.")
    return {"a": checks.real("a", a, -1e12, 1e12), "p": scalars}


def start(problem: Problem, window: int | None = None, p: ArrayLike | None = None, a: Any = None) -> dict[str, Any]:
    """The checked initial parameters. The defaults are a = 0.05, or 0.1 above order 1, and p = 0.

    But above order 1, at finite T and in a wide window, the lags past k+2 share one lag's weight. There both the key
    and the query are averages over all lags, and from a flat p the flow can settle on wrong ones.
    """
    if p is None:
        window, near = checked_window(problem, window), problem.order + 2
        p = np.zeros(window + 1)
        if problem.order > 1 and not problem.infinite and window > max(_WIDEST_FLAT, near):
            p[near + 1 :] = -math.log(window - near)
    params = checked_params(problem, p, (0.1 if problem.order > 1 else 0.05) if a is None else a)
    if window is not None and len(params["p"]) != window + 1:
        raise ValueError(
            f"p has {len(params['p'])} entries but the window is {window}; give {window + 1}, or no window."
        )
    return params

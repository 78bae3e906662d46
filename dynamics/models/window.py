"""Models whose layer-2 score sees only a window of tokens and the last few."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamics._support import checks
from dynamics._support.layout import Params

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


def attend(logits: "Float[Array, ' n']", tokens: "Int[Array, ' n']", states: int) -> "Float[Array, ' S']":
    """f(s) = Σ_n softmax(logits)_n 1{x_n = s}. A logit of -inf leaves its position out, and f = 0 if none is left."""
    import jax
    import jax.numpy as jnp

    kept = logits != -jnp.inf
    weights = jax.nn.softmax(jnp.where(kept | kept.any(), logits, 0.0)) * kept
    return weights @ jax.nn.one_hot(tokens, states, dtype=weights.dtype)


@dataclass(frozen=True)
class WindowModel:
    """f(s) = Σ_n softmax(score)_n 1{x_n = s}. The `transfer` engine is exact for it at any length and order.

    Args:
        score: a pure JAX function `(params, window, query)` that returns layer 2's logit for position n, or -inf to
            leave it out. `window` is (x_n, x_{n-1}, .., x_{n-J}) and `query` is (x_T, .., x_{T-K}), with -1 before x_0.
        window: J.
        query_window: K.
        states: S, needed only to call the model yourself as `model(params, tokens)`.

    Example:
        >>> import dynamics
        >>> def score(params, window, query):
        ...     return params["a"] * (window[1] == query[0])
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=10**6, query="chain")
        >>> estimate = dynamics.Objective(problem, dynamics.WindowModel(score, window=1)).estimate({"a": 20.0})
        >>> estimate.engine, round(10**6 * estimate.kl, 3)
        ('transfer', 1.0)
    """

    score: Callable[[Params, Any, Any], Any]
    window: int
    query_window: int = 0
    states: int | None = None

    def __post_init__(self) -> None:
        if not callable(self.score):
            raise ValueError(f"score is {self.score!r}; give a function of (params, window, query).")
        checks.whole_fields(self, window=(0, 2**16), query_window=(0, 2**16))

    def logits(
        self, params: Params, windows: "Int[Array, 'n J+1']", query: "Int[Array, ' K+1']"
    ) -> "Float[Array, ' n']":
        """The score of each of `windows`."""
        import jax
        import jax.numpy as jnp

        logits = jax.vmap(lambda window: jnp.asarray(self.score(params, window, query), float))(windows)
        if logits.ndim != 1:
            raise ValueError(f"The score has shape {logits.shape[1:]}; return one number for the position.")
        return logits

    def __call__(self, params: Params, tokens: "Int[Array, ' T+1']") -> "Float[Array, ' S']":
        import jax.numpy as jnp

        if self.states is None:
            raise ValueError("To call a WindowModel yourself, give it the number of tokens, as in states=3.")
        reach = max(self.window, self.query_window)
        padded, ends = jnp.concatenate([jnp.full(reach, -1), tokens]), reach + np.arange(len(tokens))
        windows = padded[ends[:, None] - np.arange(self.window + 1)]
        return attend(
            self.logits(params, windows, padded[ends[-1] - np.arange(self.query_window + 1)]), tokens, self.states
        )

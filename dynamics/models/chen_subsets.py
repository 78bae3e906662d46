"""Our reading of the model of Chen, Sheen, Wang and Yang (arXiv 2409.10559), which chooses a subset of lags."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import dynamics
from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics.data.priors import Prior
from dynamics.models.readings import softmax
from dynamics.models.setup import Setup
from dynamics.models.stage import Stage
from dynamics.models.window import WindowModel

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

MAX_HEADS = 10


@dataclass(frozen=True)
class Chen:
    """A `WindowModel`'s score, a·Σ_A c_A² Π_{h ∈ A} ⟨u_n^h, u_{T+1}^h⟩ / Σ_A c_A², on the positions n ≥ M.

    Head h averages the last M tokens, u_n^h = Σ_j softmax(w[h])_j e_{x_{n-j}}. The parameters are
    {"w": (H, M), "c": (subsets,), "a": ()}, where w's columns are lags 1..M.

    Args:
        heads: H.
        degree: D, the most heads in a subset A.
    """

    heads: int
    degree: int

    @property
    def subsets(self) -> list[tuple[int, ...]]:
        """The subset of each entry of c, by size and then lexicographically. Heads count from 1."""
        heads = range(1, self.heads + 1)
        return [subset for size in range(self.degree + 1) for subset in itertools.combinations(heads, size)]

    def _combined(self, params: Params, products: "Float[Array, ' H']") -> Any:
        """The score, from each head's product of key and query."""
        scales = params["a"] * params["c"] ** 2 / (params["c"] ** 2).sum()
        return sum(scales[i] * math.prod(products[h - 1] for h in subset) for i, subset in enumerate(self.subsets))

    def __call__(self, params: Params, window: "Int[Array, ' M+1']", query: "Int[Array, ' M']") -> "Float[Array, '']":
        import jax
        import jax.numpy as jnp

        weights, equal = jax.nn.softmax(params["w"]), window[1:, None] == query
        products = (weights[:, :, None] * weights[:, None]).reshape(self.heads, -1) @ equal.ravel()
        return jnp.where(window[-1] >= 0, self._combined(params, products), -jnp.inf)

    def observe(self, params: Params) -> dict[str, Any]:
        """What a history keeps: `a`, each subset's `shares` c_A²/Σc², and the heads' `attention`, (H, M)."""
        squares = np.square(params["c"])
        return {"a": params["a"], "shares": squares / squares.sum(), "attention": softmax(params["w"])}

    def mechanism(self, params: Params) -> tuple[bool, str]:
        """Whether a > 0 and one subset, not the empty one, holds most of c with a lag for each head; and which."""
        a, shares, attention = self.observe(params).values()
        subset = self.subsets[shares.argmax()]
        rows = [attention[head - 1] for head in subset]
        text = f"{shares.max():.1%} of c² on the heads {{{', '.join(map(str, subset))}}}"
        text += "".join(
            f", {row.max():.1%} of head {h} on lag {row.argmax() + 1}" for h, row in zip(subset, rows, strict=True)
        )
        learnt = a > 0 and subset and shares.max() > 0.5 and all(row.max() > 0.5 for row in rows)
        return bool(learnt), f"{text}, and a = {a:.4g}"


def chen(
    prior: Prior,
    length: float = 100,
    heads: int = 3,
    window: int = 3,
    degree: int = 2,
    *,
    a: float = 0.01,
    lead: float = 3.0,
    eps: float | None = None,
) -> Setup:
    """Chen et al.'s model on chains of any order, with a uniform start and the query on the chain.

    Args:
        prior: the law of the kernel.
        length: T, or `math.inf`.
        heads, window, degree: H, M and D, with D ≤ H ≤ M.
        a: the start of a. Every c starts at 1.
        lead: the start of w for head h on lag h. The rest of w starts at 0.
        eps: ε. The default is 1/(T+1).

    Returns:
        The `Setup`, whose three stages move c, then w, then a. `setup.objective.predict.score.subsets` labels c.

    Example:
        >>> import dynamics
        >>> setup = dynamics.models.chen(dynamics.DirichletPrior(2, order=2), heads=2, window=2)
        >>> setup.objective.predict.score.subsets, setup.params["w"].shape
        ([(), (1,), (2,), (1, 2)], (2, 2))
    """
    problem = dynamics.Problem(prior, length, "chain", eps=eps)
    window = checks.integer("window", window, 1, min(problem.length, 2**10))
    if (heads := checks.integer("heads", heads, 1, MAX_HEADS)) > window:
        raise ValueError(f"Head h starts on lag h, so {heads} heads need a window of {heads}; widen it, or use fewer.")
    score = Chen(heads, checks.integer("degree", degree, 1, heads))
    w = checks.real("lead", lead, -1e3, 1e3) * np.eye(heads, window)
    params = {"w": w, "c": np.ones(len(score.subsets)), "a": checks.real("a", a, -1e3, 1e3)}
    model = WindowModel(score, window, window - 1)
    objective = dynamics.Objective(problem, model, mechanism=score.mechanism, observe=score.observe)
    return Setup(objective, params, [Stage(moves=[name]) for name in ("c", "w", "a")])

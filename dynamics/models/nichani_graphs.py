"""Our reading of the reduced model of Nichani, Damian and Lee (arXiv 2402.14735), which learns a causal graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import dynamics
from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics.data.graphs import checked_parents
from dynamics.data.priors import Prior
from dynamics.models.readings import diagonal_lead, softmax
from dynamics.models.setup import Setup
from dynamics.models.stage import Stage
from dynamics.models.window import attend

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

MAX_LENGTH = 1024
_FOUND = 0.9


@dataclass(frozen=True)
class Nichani:
    """Position n averages the tokens up to it with weights α[n] = softmax(A1[n]), and scores Σ_i α[n,i] A2[x_T, x_i].

    The parameters are {"A1": (T+1, T+1), "A2": (S, S)}.
    """

    def __call__(self, params: Params, tokens: "Int[Array, ' T+1']") -> "Float[Array, ' S']":
        import jax
        import jax.numpy as jnp

        weights, states = jax.nn.softmax(params["A1"], where=jnp.tri(len(tokens), dtype=bool)), len(params["A2"])
        one_hot = jax.nn.one_hot(tokens, states, dtype=weights.dtype)
        return attend(weights @ (one_hot * (one_hot[-1] @ params["A2"])).sum(axis=1), tokens, states)

    @staticmethod
    def attention(params: Params) -> "Float[np.ndarray, 'T+1 T+1']":
        """Layer 1's weights α. A row is a position's own."""
        return softmax(np.where(np.tri(len(params["A1"]), dtype=bool), params["A1"], -np.inf))


@dataclass(frozen=True)
class _Graph:
    """Reads the model's parameters against the graph with these `parents`."""

    parents: tuple[int, ...]

    def observe(self, params: Params) -> dict[str, Any]:
        weights, parents = Nichani.attention(params), np.array(self.parents)
        (children,), (roots,) = np.nonzero(parents >= 0), np.nonzero(parents < 0)
        return {
            "on_parent": weights[children, parents[children]],
            "root_drift": np.maximum(weights[roots] - 1 / (roots[:, None] + 1), 0).sum(axis=1),
            "a": diagonal_lead(params["A2"]),
        }

    def found(self, params: Params) -> bool:
        return bool(self.observe(params)["on_parent"].min() > _FOUND)

    def mechanism(self, params: Params) -> tuple[bool, str]:
        on_parent, _, a = self.observe(params).values()
        found = on_parent > 0.5
        text = f"{found.sum()} of {len(found)} parents found, the faintest with {on_parent.min():.1%} of its row"
        return bool(found.all() and a > 0), f"{text}, and A2's diagonal {a:.4g} above the rest"


def random_parents(length: int, seed: int = 0) -> tuple[int, ...]:
    """A random graph: each position after the first is a root with chance ½, or else has a uniform earlier parent.

    Args:
        length: T.
        seed: fixes the draws. A longer graph of the same seed begins with the shorter one.

    Returns:
        The parent of each of positions 0..T-1, or -1 for a root.
    """
    rng, length = (
        np.random.default_rng(checks.integer("seed", seed, 0)),
        checks.integer("length", length, 1, MAX_LENGTH),
    )
    return tuple(int(rng.integers(n)) if n and rng.random() < 0.5 else -1 for n in range(length))


def nichani(prior: Prior, parents: ArrayLike, *, a: float = 0.05, eps: float | None = None) -> Setup:
    """Nichani et al.'s model on a causal graph, with roots from the stationary law and a uniform query.

    Args:
        prior: the law of the kernel, of order 1.
        parents: for each of positions 0..T-1, an earlier position or -1 for a root. A chain is `range(-1, T - 1)`.
        a: A2 starts at a·I, and A1 at 0.
        eps: ε. The default is 1/(T+1).

    Returns:
        The `Setup`. Stage 1 moves A1 until every parent has 90% of its row, for in the end the roots too would each
        settle on one position. Stage 2 moves A2. The history keeps `on_parent`, the weight of each parent;
        `root_drift`, the total variation of each root's row from uniform; and `a`, A2's mean diagonal less the rest's.

    Example:
        >>> import dynamics
        >>> setup = dynamics.models.nichani(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), parents=[-1, 0, 0, 1])
        >>> setup.params["A1"].shape, setup.objective.estimate(setup.params).engine
        ((5, 5), 'enumerate')
    """
    graph = _Graph(checked_parents(parents))
    length = checks.integer("length", len(graph.parents), 1, MAX_LENGTH)
    if max(graph.parents) < 0:
        raise ValueError("Every position of the graph is a root, so there is nothing to learn; give one a parent.")
    if getattr(prior, "order", 1) != 1:
        raise ValueError(f"The prior has order {prior.order}, and a token here has one parent; give order 1.")
    problem = dynamics.Problem(prior, length, "uniform", "stationary", eps, graph.parents)
    params = {"A1": np.zeros((length + 1, length + 1)), "A2": checks.real("a", a, -1e3, 1e3) * np.eye(problem.states)}
    objective = dynamics.Objective(problem, Nichani(), mechanism=graph.mechanism, observe=graph.observe)
    return Setup(objective, params, [Stage(moves=["A1"], until=graph.found), Stage(moves=["A2"])])

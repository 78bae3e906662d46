"""An Optax optimiser's update of many runs at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dynamics._support.layout import Layout, Params


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


class Updater:
    """The optimiser sees the whole pytree in float64. What does not move has no gradient, and its update is dropped.

    Args:
        moving: the index in θ of what moves.
        thetas: each run's start.
        penalty: a function of the parameters that is added to the loss.
        losses: from `(θ, *data)` to the rest of the loss, which a line search or an adaptive rate may ask for.
        penalised: whether the gradients that it will be given hold the penalty's.
    """

    def __init__(
        self,
        optimizer: Any,
        layout: Layout,
        moving: Any,
        thetas: Float[np.ndarray, "runs P"],
        penalty: Callable[[Params], Any] | None,
        losses: Callable[..., Array],
        penalised: bool,
    ) -> None:
        self.optimizer, self.layout, self.penalty, self.losses = optimizer, layout, penalty, losses
        self.penalised, self.moves = penalised, np.zeros(layout.size, dtype=bool)
        self.moves[moving] = True
        with jax.enable_x64(True):
            self.state = jax.jit(jax.vmap(lambda theta: optimizer.init(layout.tree(theta, fixed=False))))(thetas)
        self.needs_loss = needs_loss(optimizer, layout)
        self._update = jax.jit(self._one_by_one if self.needs_loss else jax.vmap(self._step))

    def _vector(self, tree: Params) -> Array:
        return jnp.concatenate([jnp.ravel(leaf) for leaf in jax.tree.leaves(tree)])

    def _penalty(self, theta: Array) -> Any:
        return jnp.asarray(self.penalty(self.layout.tree(theta)) if self.penalty else 0.0, float)

    def _step(self, theta: Array, state: Any, gradient: Array, data: tuple[Array, ...]) -> tuple[Array, Any]:
        def value_fn(params: Params) -> Array:
            moved = jnp.where(self.moves, self._vector(params), theta)
            return self.losses(moved, *data) + self._penalty(moved)

        gradient = jnp.where(self.moves, gradient if self.penalised else gradient + jax.grad(self._penalty)(theta), 0.0)
        grads, params = self.layout.tree(gradient, fixed=False), self.layout.tree(theta, fixed=False)
        extras = {"value": value_fn(params), "grad": grads, "value_fn": value_fn} if self.needs_loss else {}
        updates, state = self.optimizer.update(grads, state, params, **extras)
        return jnp.where(self.moves, theta + self._vector(updates), theta), state

    def _one_by_one(self, *arguments: Any) -> tuple[Array, Any]:
        return jax.lax.map(lambda run: self._step(*run), arguments)

    def __call__(
        self, thetas: Float[np.ndarray, "runs P"], gradients: Float[np.ndarray, "runs P"], data: tuple[Any, ...]
    ) -> Float[np.ndarray, "runs P"]:
        """The parameters after one step. `data` holds each run's further arguments of the loss."""
        with jax.enable_x64(True):
            thetas, self.state = self._update(thetas, self.state, gradients, data if self.needs_loss else ())
        return np.asarray(thetas)

    def snapshot(self) -> list[np.ndarray]:
        """The optimiser's state, for `restore`."""
        return [
            np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in jax.tree.leaves(self.state)
        ]

    def restore(self, arrays: list[np.ndarray]) -> None:
        """Go back to a `snapshot`."""
        leaves, structure = jax.tree.flatten(self.state)
        pairs: Any = zip(leaves, arrays, strict=True)
        restored = [jax.random.wrap_key_data(new) if _is_key(old) else new for old, new in pairs]
        self.state = jax.tree.unflatten(structure, restored)


def needs_loss(optimizer: Any, layout: Layout) -> bool:
    """Whether the optimiser cannot do with gradients alone, as L-BFGS cannot."""

    def step(theta: Array) -> Any:
        params = layout.tree(theta, fixed=False)
        return optimizer.update(params, optimizer.init(params), params)

    with jax.enable_x64(True):
        try:
            jax.eval_shape(step, jax.ShapeDtypeStruct((layout.size,), float))
        except TypeError as error:
            if "value" not in str(error):
                raise
            return True
    return False

"""The one forward pass. NumPy runs it in float64 for predictions, and JAX traces it for training.

Arrays have the axes (sequence, position, coordinate). Nothing here checks its arguments: see `Transformer`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from dynamics.models.transformer.architecture import Architecture

Array = Any
"""A NumPy or a JAX array."""


def _same(array: Array) -> Array:
    return array


def _exp(array: Array) -> Array:
    """NumPy's exp without the entries that underflow, which are the slowest and, at a high temperature, the most."""
    return np.exp(array, where=array > -700, out=np.zeros_like(array))


class Head(NamedTuple):
    """What one head computes for each query.

    Attributes:
        output: Σ_i att[n,i] (x_i W_V + p^V_{n-i}), shape (sequences, queries, width).
        log_mass: log Σ_i exp(score[n,i]), shape (sequences, queries, 1).
        attention: att[n,i], shape (sequences, queries, positions), if it was asked for.
    """

    output: Array
    log_mass: Array
    attention: Array | None


@dataclass(frozen=True)
class Pass:
    """The stages of the forward pass, for given weights.

    Attributes:
        xp: `numpy` or `jax.numpy`.
        block: queries handled at once. A block skips all later keys, and bounds the memory.
        exp: the exponential of `xp`.
        constant: marks an array as not to be differentiated.
        rounding: applied to the stream and the attention weights, to imitate a short number format.
        maps: whether heads return their attention maps.
    """

    architecture: Architecture
    weights: Mapping[str, Array]
    xp: ModuleType = np
    block: int = 64
    exp: Callable[[Array], Array] = _exp
    constant: Callable[[Array], Array] = _same
    rounding: Callable[[Array], Array] = _same
    maps: bool = False

    def run(self, tokens: Array, last: int) -> tuple[Array, list[list[Head]]]:
        """The logits at the `last` final positions, and each layer's heads."""
        x, layers = self.embed(tokens), []
        for index in range(len(self.architecture.layers)):
            queries = last if index == len(self.architecture.layers) - 1 else x.shape[1]
            layers.append(self.attend(index, x, queries, tokens))
            x = self.mlp(index, x[:, -queries:] + sum(head.output for head in layers[-1]))
        return self.logits(x), layers

    def embed(self, tokens: Array) -> Array:
        """The stream before the first layer."""
        table = self.weights["embedding"]
        rows = self._one_hot(tokens) @ table if len(table) <= table.shape[1] else table[tokens]
        x = rows.reshape(*tokens.shape[:2], -1)
        return x + self.weights["position"][: x.shape[1]] if self.architecture.positions == "absolute" else x

    def attend(self, index: int, x: Array, queries: int, tokens: Array, visible: Array = None) -> list[Head]:
        """The heads of layer `index` at the final `queries` positions. `visible` masks keys: (sequences, 1, keys)."""
        arch, weights, layer = self.architecture, self.weights, self.architecture.layers[index]
        matrices = [weights[f"{index}.{name}"] for name in ("query", "key", "value")]
        if layer.norm == "input":
            x = self._norm(f"{index}.input", x)
        elif index == 0 and arch.vocabulary < arch.width and arch.fields == 1 and arch.positions != "absolute":
            # The first stream is one-hot times the embedding, so attention can work in the fewer coordinates.
            x, matrices = self._one_hot(tokens), [weights["embedding"] @ matrix for matrix in matrices]
        heads = []
        for head, (query, key, value) in enumerate(zip(*matrices, strict=True)):
            lag_key, lag_value = (self._lags(f"{index}.{name}", head, x.shape[1]) for name in ("lag_key", "lag_value"))
            if layer.norm == "query-key":
                left = probe = self._norm(f"{index}.query", x[:, -queries:] @ query)
                right = self._norm(f"{index}.key", x @ key)
            else:  # ⟨xQ, yK + p⟩ = ⟨xQKᵀ, y⟩ + ⟨x, pQᵀ⟩, which multiplies the small matrices first
                probe, right = x[:, -queries:], x
                left = probe @ (query @ key.T)
                lag_key = None if lag_key is None else lag_key @ query.T
            heads.append(self._head(left, right, probe, lag_key, x, value, lag_value, visible))
        return heads

    def mlp(self, index: int, x: Array) -> Array:
        """The stream after the MLP of layer `index`."""
        x = self.rounding(x)
        for step, sublayer in enumerate(self.architecture.layers[index].mlp):
            name = f"{index}.mlp{step}"
            y = self._norm(name, x) if sublayer.norm == "input" else x
            y = y @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
            y = self.xp.where(y > 0, y, 0) if sublayer.relu else y
            y = y @ self.weights[f"{name}.back"] if sublayer.hidden else y
            x = self.rounding(x + (self._norm(name, y) if sublayer.norm == "output" else y))
        return x

    def logits(self, x: Array) -> Array:
        """The linear read-out of the last stream."""
        x = self._norm("readout", x) if self.architecture.final_norm else x
        return x @ self.weights["readout.weight"] + self.weights["readout.bias"]

    def output(self, logits: Array) -> Array:
        """The model's output, in NumPy: ReLU or softmax of the logits."""
        if self.architecture.readout == "relu":
            return np.maximum(logits, 0)
        from scipy.special import softmax

        return softmax(logits, axis=-1)

    def _one_hot(self, tokens: Array) -> Array:
        symbols = self.xp.arange(self.architecture.vocabulary)
        return (tokens[..., None] == symbols).astype(self.weights["embedding"].dtype)

    def _norm(self, name: str, x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        scale = ((centred * centred).mean(-1, keepdims=True) + self.architecture.norm_eps) ** -0.5
        return centred * scale * self.weights[f"{name}.gain"] + self.weights[f"{name}.shift"]

    def _head(
        self,
        left: Array,
        right: Array,
        probe: Array,
        lag_key: Array,
        x: Array,
        value: Array,
        lag_value: Array,
        visible: Array,
    ) -> Head:
        """Attention by score[n,i] = ⟨left_n, right_i⟩ + ⟨probe_n, lag_key_{n-i}⟩, a block of queries at a time."""
        xp, size = self.xp, x.shape[1]
        first = size - left.shape[1]
        blocks = []
        for low in range(first, size, self.block):
            high = min(low + self.block, size)
            rows = slice(low - first, high - first)
            scores = left[:, rows] @ right[:, :high].mT
            if lag_key is not None:
                scores = scores + _by_position(probe[:, rows] @ lag_key[size - high :].T)
            allowed = np.arange(high) <= np.arange(low, high)[:, None]
            scores = xp.where(allowed if visible is None else allowed & visible[..., :high], scores, -np.inf)
            top = self.constant(scores.max(-1, keepdims=True))
            mass = self.rounding(self.exp(scores - top))
            total = mass.sum(-1, keepdims=True)
            output = (mass @ x[:, :high]) @ value
            if lag_value is not None:
                output = output + self._by_lag(mass) @ lag_value[size - high :]
            attention = xp.pad(mass / total, ((0, 0), (0, 0), (0, size - high))) if self.maps else None
            blocks.append((output / total, top + xp.log(total), attention))
        return Head(*(None if parts[0] is None else xp.concatenate(parts, 1) for parts in zip(*blocks, strict=True)))

    def _lags(self, name: str, head: int, count: int) -> Array:
        """A table's rows for lags count-1 down to 0, and a row of zeros. None if the weights have no such table."""
        return self.xp.pad(self.weights[name][head, :count][::-1], ((0, 1), (0, 0))) if name in self.weights else None

    def _by_lag(self, by_position: Array) -> Array:
        """The inverse of `_by_position`, for arrays that are 0 at future positions."""
        count, rows, keys = by_position.shape
        return self.xp.pad(by_position.reshape(count, -1), ((0, 0), (rows - 1, 1))).reshape(count, rows, keys + 1)


def _by_position(by_lag: Array) -> Array:
    """Turn columns of descending lag into columns of key position, leaving junk at future positions.

    Reading the same memory with rows one entry shorter shifts each row one step against the last, so no array
    with an entry for every (query, key, coordinate) is needed.
    """
    count, rows, columns = by_lag.shape
    return by_lag.reshape(count, -1)[:, rows - 1 : -1].reshape(count, rows, columns - 1)

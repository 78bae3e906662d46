"""A transformer with its weights: checked inputs in, float64 NumPy arrays out."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.parallel import ordered_map
from dynamics.models.transformer.architecture import Architecture
from dynamics.models.transformer.forward import Array, Pass

MAX_MAP_ENTRIES = 2**28
_CHUNK_ENTRIES = 2**16
"""Entries of the stream in one pass. Larger batches are split, so that they stay in the cache."""


def fixed_point(array: Floats, fraction_bits: int) -> Floats:
    """`array` rounded to multiples of 2^-fraction_bits."""
    return np.rint(array * 2.0**fraction_bits) * 2.0**-fraction_bits


@dataclass(frozen=True, eq=False)
class Transformer:
    """Definition 3 with given weights. Constructions and training both produce this class.

    `tokens` is always an integer array (..., n), or (..., n, fields) if a position holds several symbols, with
    n ≤ length + 1.

    Attributes:
        architecture: its shape and settings.
        weights: an array for each name in `architecture.shapes`. They are copied and made read-only.
        fraction_bits: if set, the stream and the attention weights are rounded to this many binary places.
    """

    architecture: Architecture
    weights: Mapping[str, Floats] = field(repr=False)
    fraction_bits: int | None = None

    def __post_init__(self) -> None:
        shapes = self.architecture.shapes
        weights = {name: checks.finite_array(name, array) for name, array in self.weights.items()}
        given = {name: array.shape for name, array in weights.items()}
        if wrong := sorted({name for name, _ in shapes.items() ^ given.items()}):
            raise ValueError(f"These weights are missing, extra or misshapen: {wrong}; follow architecture.shapes.")
        for array in weights.values():
            array.flags.writeable = False
        object.__setattr__(self, "weights", weights)

    @classmethod
    def random(cls, architecture: Architecture, rng: np.random.Generator, scale: float = 1.0) -> "Transformer":
        """Gaussian matrices with standard deviation scale/√rows and embeddings with `scale`; no biases, unit gains.

        Queries are a further √width smaller, because Definition 3 does not scale its scores.

        Args:
            architecture: the model's shape.
            rng: the source of the weights.
            scale: the size of the weights.

        Returns:
            A new model.
        """
        weights = {}
        for name, shape in architecture.shapes.items():
            kind = name.rpartition(".")[2]
            if len(shape) == 1:
                weights[name] = np.full(shape, float(kind == "gain"))
            else:
                power = {"embedding": 0, "position": 0, "lag_key": 0, "lag_value": 0, "query": 1}.get(kind, 0.5)
                weights[name] = rng.normal(0, scale * shape[-2] ** -power, shape)
        return cls(architecture, weights)

    @property
    def width(self) -> int:
        """d, the size of the residual stream."""
        return self.architecture.width

    @property
    def parameters(self) -> int:
        """The number of stored weights, zeros included."""
        return self.architecture.parameters

    @property
    def integer_bits(self) -> int:
        """The bits that a sign and the whole part of the largest weight take."""
        return 1 + math.floor(max(abs(array).max() for array in self.weights.values())).bit_length()

    def predict(self, tokens: ArrayLike, last: int | None = None) -> Floats:
        """The output at every position, or at only the `last` final ones.

        Args:
            tokens: (..., n).
            last: how many final positions to compute; all by default.

        Returns:
            (..., last, outputs) in float64. Row n depends on tokens[:n+1] alone.
        """
        batch, lead = self.batch(tokens)
        rows = batch.shape[1] if last is None else checks.integer("last", last, 1, batch.shape[1])
        stages = self.stages()
        logits = np.concatenate(list(ordered_map(lambda chunk: stages.run(chunk, rows)[0], self._chunks(batch))))
        return stages.output(logits).reshape(*lead, rows, -1)

    def function(self, last_only: bool = True) -> Callable[[Mapping[str, Array], Array], Array]:
        """The model as a pure JAX function, for `jax.jit`, `jax.grad` and `jax.vmap`.

        Args:
            last_only: whether to give the output at the last position alone.

        Returns:
            `predict(weights, tokens)`. `weights` is a dict like `self.weights` and `tokens` is one sequence, (T+1,).
            Its result is the law of the next token, (outputs,), or that at each position, (T+1, outputs), in the
            weights' dtype. Equal architectures give the same function.

        Example:
            >>> from dynamics.transformer import Layer
            >>> model = Transformer.random(Architecture(2, 2, 4, 8, (Layer(),)), np.random.default_rng(0))
            >>> model.function()(model.weights, np.array([0, 1, 1])).shape
            (2,)
        """
        from dynamics.models.transformer import function

        if self.fraction_bits is not None:
            raise ValueError("A model that rounds its activations has no gradient; use `rounded` without activations.")
        return function.of(self.architecture, bool(last_only))

    def attention(self, tokens: ArrayLike) -> list[Floats]:
        """Each layer's attention maps.

        Args:
            tokens: (..., n).

        Returns:
            For each layer, (..., heads, n, n): entry [n, i] is the weight of key i for query n.
        """
        batch, lead = self.batch(tokens)
        size = batch.shape[1]
        if len(batch) * size**2 * sum(layer.heads for layer in self.architecture.layers) > MAX_MAP_ENTRIES:
            raise ValueError(f"The maps would pass {MAX_MAP_ENTRIES:,} entries; give fewer or shorter sequences.")
        layers = self.stages(maps=True).run(batch, size)[1]
        stacks = (np.array([head.attention for head in heads]).swapaxes(0, 1) for heads in layers)
        return [stack.reshape(*lead, -1, size, size) for stack in stacks]

    def replace(self, weights: Mapping[str, ArrayLike]) -> "Transformer":
        """A copy in which each array of `weights` replaces the one of its name, and of its shape."""
        merged: dict[str, Any] = {**self.weights, **weights}
        return replace(self, weights=merged)

    def rounded(self, fraction_bits: int, activations: bool = False) -> "Transformer":
        """A copy in fixed point with one format for all weights: `integer_bits + fraction_bits` bits each.

        Args:
            fraction_bits: binary places to keep.
            activations: whether the copy also rounds its stream and its attention weights.
        """
        bits = checks.integer("fraction_bits", fraction_bits, 0, 200)
        weights = {name: fixed_point(array, bits) for name, array in self.weights.items()}
        return Transformer(self.architecture, weights, bits if activations else None)

    def quantised(self, bits: int) -> "Transformer":
        """A copy in which each array is a multiple of `bits`-bit signed integers, with a scale of its own."""
        levels = 2 ** (checks.integer("bits", bits, 2, 53) - 1) - 1
        steps = {name: abs(array).max() / levels for name, array in self.weights.items() if array.any()}
        return self.replace({name: np.rint(self.weights[name] / step) * step for name, step in steps.items()})

    def stages(self, maps: bool = False) -> Pass:
        """The stages of the forward pass, to call one by one on the result of `batch`. `maps` keeps attention."""
        stages = Pass(self.architecture, self._active, maps=maps)
        bits = self.fraction_bits
        return stages if bits is None else replace(stages, rounding=partial(fixed_point, fraction_bits=bits))

    def batch(self, tokens: ArrayLike) -> tuple[NDArray[np.intp], tuple[int, ...]]:
        """`tokens`, (..., n), checked and reshaped to (count, n), and the leading axes that they had."""
        arch = self.architecture
        array = checks.tokens(tokens, arch.vocabulary)
        if arch.fields > 1 and (array.ndim < 2 or array.shape[-1] != arch.fields):
            raise ValueError(f"tokens has shape {array.shape}; give {arch.fields} symbols at each position.")
        axis = array.ndim - 1 - (arch.fields > 1)
        if array.shape[axis] > arch.length + 1:
            raise ValueError(
                f"tokens has {array.shape[axis]:,} positions and this model reads {arch.length + 1:,}; "
                "shorten it, or build the model with a greater length."
            )
        return array.reshape(-1, *array.shape[axis:]), array.shape[:axis]

    @cached_property
    def _active(self) -> dict[str, Floats]:
        """The weights without the tables of lags that are all zero, and so cost time to no effect."""
        return {name: array for name, array in self.weights.items() if ".lag_" not in name or array.any()}

    def _chunks(self, batch: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        step = max(_CHUNK_ENTRIES // (batch.shape[1] * max(self.width, 32)), 1)
        return (batch[low : low + step] for low in range(0, len(batch), step))

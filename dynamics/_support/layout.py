"""Parameters as one vector, in the order of `jax.flatten_util.ravel_pytree`."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from dynamics._support.arrays import Floats

Params = Any
"""Any pytree. Its numbers and numeric arrays are the parameters. Other leaves, such as functions, are kept."""


def _numeric(leaf: Any) -> bool:
    if hasattr(leaf, "dtype") and hasattr(leaf, "shape"):
        return getattr(leaf.dtype, "kind", None) in ("f", "i", "u") or str(leaf.dtype) == "bfloat16"
    return isinstance(leaf, Real) and not isinstance(leaf, bool)


def _flatten(params: Params) -> tuple[list[str], list[Any], Any]:
    """The top-level key of each leaf, the leaves, and the structure. A flat dict is read without loading JAX."""
    if type(params) is dict and all(isinstance(key, str) and _numeric(leaf) for key, leaf in params.items()):
        return sorted(params), [params[key] for key in sorted(params)], None
    import jax

    pairs, structure = jax.tree.flatten_with_path(params)
    return [jax.tree_util.keystr(path[:1], simple=True) for path, _ in pairs], [leaf for _, leaf in pairs], structure


@dataclass(frozen=True)
class Layout:
    """Where each leaf lies in the vector. Parameters of one structure and shapes have equal layouts.

    Attributes:
        keys: the top-level key of each leaf.
        shapes: each leaf's shape, or None if it is no parameter. `fixed` then holds the leaf.
    """

    keys: tuple[str, ...]
    shapes: tuple[tuple[int, ...] | None, ...]
    fixed: tuple[Any, ...]
    structure: Any

    @classmethod
    def of(cls, params: Params) -> "Layout":
        """The layout of `params`."""
        keys, leaves, structure = _flatten(params)
        shapes = tuple(np.shape(leaf) if _numeric(leaf) else None for leaf in leaves)
        fixed = tuple(leaf if shape is None else None for leaf, shape in zip(leaves, shapes, strict=True))
        layout = cls(tuple(keys), shapes, fixed, structure)
        if not layout.size:
            raise ValueError(f"params is {params!r}, which holds no numbers; give a pytree such as {{'a': 0.1}}.")
        return layout

    @cached_property
    def _slices(self) -> list[slice]:
        ends = itertools.accumulate((0 if shape is None else math.prod(shape) for shape in self.shapes), initial=0)
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self._slices[-1].stop if self.shapes else 0

    @property
    def scalars(self) -> dict[str, int]:
        """The index of each top-level entry that is a single number."""
        leaves = zip(self.keys, self.shapes, self._slices, strict=True)
        return {key: part.start for key, shape, part in leaves if shape == () and self.keys.count(key) == 1}

    def vector(self, params: Params, xp: Any = np) -> Any:
        """`params` end to end in float64, by the array library `xp`."""
        leaves = zip(_flatten(params)[1], self.shapes, strict=True)
        return xp.concatenate([xp.asarray(leaf, float).ravel() for leaf, shape in leaves if shape is not None])

    def checked(self, params: Params) -> Floats:
        """`vector`, refusing NaN and +inf. -inf may stand for a masked logit."""
        vector = self.vector(params)
        if not (vector < np.inf).all():
            index = int(np.argmin(vector < np.inf))
            key = next(key for key, part in zip(self.keys, self._slices, strict=True) if index < part.stop)
            raise ValueError(f"The parameter {key or 'vector'} holds {vector[index]}; give finite numbers.")
        return vector

    def tree(self, vector: Any, fixed: bool = True) -> Params:
        """The pytree of `vector`, (..., size), with None for the other leaves unless `fixed`."""
        leaves = [
            (other if fixed else None) if shape is None else vector[..., part].reshape((*vector.shape[:-1], *shape))[()]
            for shape, other, part in zip(self.shapes, self.fixed, self._slices, strict=True)
        ]
        return dict(zip(self.keys, leaves, strict=True)) if self.structure is None else self.structure.unflatten(leaves)

    def indices(self, keys: Sequence[str] | None) -> Any:
        """An index of the entries under the top-level `keys`, or of all: a slice if they are neighbours."""
        if keys is None:
            return slice(0, self.size)
        parts = [part for key, part in zip(self.keys, self._slices, strict=True) if key in keys]
        if set(keys) - set(self.keys) or not any(part.stop > part.start for part in parts):
            raise ValueError(f"moves is {list(keys)}; name some of {list(dict.fromkeys(self.keys))}.")
        if all(first.stop == second.start for first, second in itertools.pairwise(parts)):
            return slice(parts[0].start, parts[-1].stop)
        return np.concatenate([np.arange(part.start, part.stop) for part in parts])

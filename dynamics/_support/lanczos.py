"""Lanczos's method: the extreme eigenvalues of a symmetric matrix, from its products with vectors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats


class Subspace(NamedTuple):
    """Orthonormal rows, (count, size), and a symmetric matrix times each."""

    basis: Floats
    products: Floats

    def eigenpairs(self) -> tuple[Floats, Floats, Floats]:
        """The matrix's rising eigenvalues within the subspace, their vectors as rows, and the size of each residual."""
        projected = self.basis @ self.products.T
        values, mixes = np.linalg.eigh((projected + projected.T) / 2)
        outside = self.products - projected.T @ self.basis
        return values, mixes.T @ self.basis, np.linalg.norm(mixes.T @ outside, axis=1)


def krylov(product: Callable[[Floats], Floats], start: Floats, most: int, noise: float = 1e-12) -> Iterator[Subspace]:
    """The span of `start` and its repeated products, as it grows to `most` rows, or until only `noise` is new."""
    basis, products = [start / np.linalg.norm(start)], []
    while True:
        products.append(product(basis[-1]))
        rest, space = products[-1], Subspace(np.array(basis), np.array(products))
        yield space
        for _ in range(2):
            rest = rest - (space.basis @ rest) @ space.basis
        if len(basis) == min(most, len(start)) or np.linalg.norm(rest) <= noise * np.linalg.norm(products[0]):
            return
        basis.append(rest / np.linalg.norm(rest))

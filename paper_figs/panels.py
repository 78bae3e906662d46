"""Kinds of panel that several figures share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.image import AxesImage
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike


def attention_map(axes: Axes, weights: ArrayLike) -> AxesImage:
    """Weights from 0 to 1 on a square-root scale, which keeps small ones visible."""
    return axes.imshow(weights, norm=PowerNorm(0.5, 0, 1), interpolation="none")


def whole_ticks(axes: Axes, values: Sequence[int]) -> None:
    """Mark a logarithmic x axis at `values` alone, written as plain numbers."""
    axes.set_xticks(values, map(str, values))
    axes.xaxis.set_minor_locator(NullLocator())


def signed_matrix(axes: Axes, matrix: ArrayLike, title: str) -> None:
    """A matrix from the query's token to the attended one, with white at 0 and a colour bar."""
    image = axes.imshow(matrix, cmap="RdBu_r", norm=CenteredNorm(), interpolation="none")
    axes.figure.colorbar(image, shrink=0.6)
    axes.set(title=title, xlabel="attended token", ylabel="query's token")
    axes.locator_params(integer=True, min_n_ticks=1)

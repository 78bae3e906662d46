"""Basins of attraction: where training ends, over a grid of starts."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.averaging import summarise
from dynamics.engines.base import Detail
from dynamics.solvers.field import Diverged
from dynamics.solvers.run import Run

_ALIKE, _SURE, _SMALLEST_KL = 0.02, 4.0, 1e-4


@dataclass(frozen=True, repr=False)
class Basins:
    """Where training ended from each start. Every array has one axis for each entry of `grid`, in its order.

    Attributes:
        grid: the values of each coordinate of the start, by name.
        labels: the name of each start's end.
        kl: its kl, or NaN if training diverged.
        runs: its `Run`, or None if training diverged.
    """

    grid: dict[str, Floats]
    labels: np.ndarray
    kl: Floats
    runs: np.ndarray

    @property
    def counts(self) -> dict[str, int]:
        """How many starts have each label, the commonest first."""
        names, counts = np.unique(self.labels, return_counts=True)
        return {str(names[index]): int(counts[index]) for index in np.argsort(-counts, kind="stable")}

    def __repr__(self) -> str:
        return f"Basins({self.counts})"


def _joined(first: Run, second: Run) -> bool:
    """Whether two ends have one outcome and one loss, and no ridge halfway between them."""
    slack = _ALIKE * max(first.kl, _SMALLEST_KL)
    errors = math.hypot(first.stderr.loss, second.stderr.loss)
    if first.outcome != second.outcome or abs(first.loss - second.loss) > slack + _SURE * errors:
        return False
    (layout, one), (other_layout, other) = (run.objective.vector(run.params) for run in (first, second))
    if layout != other_layout:
        return False
    surface = first.objective.surface(layout, one)
    try:
        ends, middle = (
            [surface.read(theta, Detail.LOSSES).losses[:, 0] for theta in part]
            for part in ((one, other), [(one + other) / 2])
        )
    except ValueError:  # the model is not defined between them
        return False
    (gap, gap_error), (ridge, ridge_error) = summarise(ends[0] - ends[1]), summarise(middle[0] - sum(ends) / 2)
    return bool(abs(gap) <= slack + _SURE * gap_error and ridge <= slack + _SURE * ridge_error)


class _Namer:
    """Gives ends that are `_joined` one name."""

    def __init__(self) -> None:
        self._known: dict[str, Run] = {}

    def __call__(self, run: Run) -> str:
        if run.outcome == "unfinished":
            return run.outcome
        name = next((name for name, known in self._known.items() if _joined(known, run)), None)
        if name is None:
            name = f"{len(self._known) + 1}: {run.outcome} at kl = {run.kl:.3g}"
            self._known[name] = run
        return name


def basins(train: Callable[..., Run], label: Callable[[Run], Any] | None = None, **grid: ArrayLike) -> Basins:
    """Train from every point of a grid, and label each by where it ends.

    Args:
        train: from one value of each coordinate, by name, to a `Run`, as `descend` or `solve` gives.
        label: from a run to the name of its end. By default two ends share a name if they have one outcome, losses
            within 2% of kl, and no ridge halfway between them. A run may also be "unfinished", or have "diverged".
        grid: the values of each coordinate.

    Example:
        >>> import dynamics
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=20)
        >>> model = dynamics.WindowModel(lambda w, window, query: w**2 * (window[1] == query[0]), 1)
        >>> objective = dynamics.Objective(problem, model)
        >>> found = dynamics.basins(lambda w: dynamics.descend(objective, w), w=[-2.0, -1.0, 1.0])
        >>> list(found.counts.values())
        [2, 1]
    """
    if not callable(train) or not (label is None or callable(label)):
        raise ValueError("train or label is no function; give train(**start), which returns a Run, and label(run).")
    axes = {name: checks.finite_array(name, values) for name, values in grid.items()}
    if not axes or any(values.ndim != 1 or not values.size for values in axes.values()):
        raise ValueError("The grid has no starts; give a list of values for each coordinate, as in a=[-1, 0.1, 1].")
    name_of, shape = label or _Namer(), [len(values) for values in axes.values()]
    runs, labels = np.full(math.prod(shape), None), []
    for index, start in enumerate(itertools.product(*(values.tolist() for values in axes.values()))):
        try:
            runs[index] = train(**dict(zip(axes, start, strict=True)))
        except Diverged:
            labels.append("diverged")
            continue
        if not isinstance(runs[index], Run):
            raise ValueError(f"train returned {runs[index]!r}; return the Run of `descend` or `solve`.")
        labels.append(str(name_of(runs[index])))
    kl = [math.nan if run is None else run.kl for run in runs]
    return Basins(axes, np.reshape(labels, shape), np.reshape(kl, shape), runs.reshape(shape))

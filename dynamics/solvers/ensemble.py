"""Runs that differ only in their seeds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.packing import Arrays
from dynamics.solvers.history import History
from dynamics.solvers.result import Result
from dynamics.solvers.run import Run

if TYPE_CHECKING:
    import pandas

Member = TypeVar("Member", bound=Run, covariant=True)


class Band(NamedTuple):
    """Quantiles over the seeds of every column of the history, at shared stages and times."""

    low: History
    median: History
    high: History


def _at(history: History, name: str, times: Floats) -> Floats:
    """A column of one stage at other times. A run that has ended stays where it is."""
    place = np.interp(times, history.time, np.arange(len(history.time)))
    column, before = history.columns[name], place.astype(int)
    share = (place - before).reshape(-1, *[1] * (column.ndim - 1))
    return (1 - share) * column[before] + share * column[np.ceil(place).astype(int)]


@dataclass(frozen=True, repr=False)
class Ensemble(Result, Generic[Member]):
    """The result of `descend_many` or `solve_many`. Index it or loop over it for its `runs`, one for each seed."""

    runs: tuple[Member, ...]
    _KIND = "ensemble"

    def _summary(self) -> dict[str, Any]:
        kl = dict(zip(Band._fields, np.quantile(self.kl, [0.1, 0.5, 0.9]).tolist(), strict=True))
        runs = [run.summary | {"seed": run.seed} for run in self.runs]
        return {"outcomes": self.outcomes, "kl": kl, "stages": runs[0]["stages"], "runs": runs}

    def _arrays(self) -> Arrays:
        """The history is the median's. Each run's arrays are under `run0_`, `run1_`, ..., but for the kernels."""
        low, median, high = self.band()
        arrays = low.named("low_") | median.named("history_") | high.named("high_")
        for index, run in enumerate(self.runs):
            arrays |= {
                name if name.startswith("prior_") else f"run{index}_{name}": array for name, array in run.arrays.items()
            }
        return arrays

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Member]:
        return iter(self.runs)

    def __getitem__(self, index: int) -> Member:
        return self.runs[index]

    def __repr__(self) -> str:
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in self.outcomes.items())
        low, median, high = np.quantile(self.kl, [0.1, 0.5, 0.9])
        return f"Ensemble({outcomes}; median kl = {median:.4g}, with 80% from {low:.4g} to {high:.4g})"

    @property
    def kl(self) -> Floats:
        """Each run's final kl, (seeds,)."""
        return np.array([run.kl for run in self.runs])

    @property
    def outcomes(self) -> dict[str, int]:
        """How many runs had each outcome, the commonest first."""
        return dict(Counter(run.outcome for run in self.runs).most_common())

    def band(self, share: float = 0.8) -> Band:
        """The median history, and the band that holds the middle `share` of the seeds at each time.

        Each stage has the times of the run in which it lasted longest.
        """
        share = checks.real("share", share, above=0, below=1 + 1e-12)
        levels, stages = np.clip([0.5 - share / 2, 0.5, 0.5 + share / 2], 0, 1), []
        for number in range(1, len(self.runs[0].stages) + 1):
            histories = [run.history.of_stage(number) for run in self.runs]
            longest = max(histories, key=lambda history: history.time[-1])
            stages.append(
                {
                    name: [column] * 3
                    if name in ("stage", "time")
                    else np.quantile([_at(each, name, longest.time) for each in histories], levels, axis=0)
                    for name, column in longest.columns.items()
                }
            )
        columns = {name: np.concatenate([stage[name] for stage in stages], axis=1) for name in stages[0]}
        return Band(*(History({name: column[level] for name, column in columns.items()}) for level in range(3)))

    @property
    def median(self) -> History:
        """The median over the seeds of every column of the history."""
        return self.band().median

    def to_frame(self) -> "pandas.DataFrame":
        """Every run's `to_frame()`, one under another, with a first column `seed`."""
        import pandas

        frames = {run.seed: run.to_frame() for run in self.runs}
        return pandas.concat(frames, names=["seed"]).reset_index(0).reset_index(drop=True)

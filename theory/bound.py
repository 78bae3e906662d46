"""The check of Theorem 4: train at every length, evaluate the controls, and judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import dynamics
from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.progress import Progress, silent
from dynamics.models.ekbote import checked_window
from theory import laws, verdict
from theory.assumptions import Assumptions, check_assumptions
from theory.rates import sharp_constant
from theory.series import checked_lengths

DEFAULT_LENGTHS = tuple(2**power for power in range(4, 21))
_CONTROLS = ("untrained", "stage-1-only", "wrong-lag")
_CONTROL_SAMPLES = 64
_LAG_TWO = np.array([-50.0, -50.0, 0.0])


class Series(NamedTuple):
    """kl and its standard error at each length, with their judgement if the theorem applies."""

    kl: Floats
    stderr: Floats
    judgement: verdict.Judgement | None

    @property
    def verdict(self) -> str:
        """The judgement's verdict, or "not-applicable"."""
        return "not-applicable" if self.judgement is None else self.judgement.verdict


@dataclass(frozen=True)
class BoundCheck:
    """The result of `check_bound`.

    Attributes:
        trained: the trained models. `excess` is the paper's measure of them, and `a` their attention scalars.
        controls: "untrained" (a = 0), "stage-1-only" (the trained p with the initial a) and "wrong-lag" (all
            weight on lag 2, with the trained a), each judged with its own C.
        exponent: the slope of log kl on the longer half, and `law` the power of T, with or without a factor log T.
        sharp_constant: K, the limit of T·kl.
    """

    lengths: tuple[int, ...]
    assumptions: Assumptions
    trained: Series
    excess: Floats
    a: Floats
    controls: dict[str, Series]
    exponent: laws.Exponent
    law: laws.Law
    sharp_constant: dynamics.Value | None

    @property
    def verdict(self) -> str:
        """One of "holds", "violated" and "vacuous"; or "not-applicable" if the prior fails an assumption."""
        return self.trained.verdict


def check_bound(
    prior: dynamics.Prior,
    lengths: Sequence[int] = DEFAULT_LENGTHS,
    c: float = 1.0,
    *,
    query: str | None = None,
    start: str = "uniform",
    eps: float | None = None,
    method: str = "flow",
    window: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **training: Any,
) -> BoundCheck:
    """Train at each of `lengths` and judge kl against the bound. Other keywords go to `dynamics.solve`."""
    grid = tuple(checks.integer("length", length, 2) for length in checked_lengths(lengths).tolist())
    problems = [dynamics.Problem(prior, length, query, start, eps) for length in grid]
    checked_window(problems[-1], window)
    checks.integer("seed", seed, 0)
    met = check_assumptions(prior)
    verdict.judge(grid, np.ones(len(grid)), met.gamma or 1.0, c)  # refuses a bad c before any training
    training = {"points": 4, "tolerance": 1e-3, **training}  # only the end of each path matters
    runs, points = [], []
    for index, (length, problem) in enumerate(zip(grid, problems, strict=True)):
        progress("training over lengths", index / len(grid))
        lags = None if window is None else min(window, length)
        run = dynamics.solve(problem, method, window=lags, seed=seed + (length << 20), **training)
        settings = (np.zeros(2), 0.0), (run.p, run.history.a[0]), (_LAG_TWO, run.a)
        controls = [dynamics.evaluate(problem, p, a, _CONTROL_SAMPLES, seed + length)[0] for p, a in settings]
        runs.append((run.excess, run.a))
        points.append([(run.kl, run.stderr.kl), *((control.kl, control.stderr.kl) for control in controls)])
    trained, untrained, *others = np.transpose(points, (1, 2, 0))

    def series(kl: Floats, stderr: Floats) -> Series:
        slack = np.maximum(stderr, trained[1])
        return Series(
            kl, stderr, None if met.gamma is None else verdict.judge(grid, kl, met.gamma, c, slack, *untrained)
        )

    try:
        constant = sharp_constant(problems[-1], seed=seed)
    except ValueError:  # K needs a stationary law, which training does not
        constant = None
    excess, scalars = np.transpose(runs)
    judged = {name: series(*values) for name, values in zip(_CONTROLS, (untrained, *others), strict=True)}
    fits = laws.exponent(grid, *trained), laws.law(grid, *trained)
    return BoundCheck(grid, met, series(*trained), excess, scalars, judged, *fits, constant)

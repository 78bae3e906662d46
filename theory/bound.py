"""The check of Theorem 4: train at every length, evaluate the controls, and judge."""

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import dynamics
from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.layout import Params
from dynamics._support.progress import Progress, silent
from theory import laws, verdict
from theory.assumptions import Assumptions, check_assumptions
from theory.rates import sharp_constant
from theory.series import checked_lengths
from theory.training import OwnModel, PaperModel, Trained

DEFAULT_LENGTHS = tuple(2**power for power in range(4, 21))


class Series(NamedTuple):
    """kl and its standard error at each length, both (n,), with their judgement if the theorem applies."""

    kl: Floats
    stderr: Floats
    judgement: verdict.Judgement | None

    @property
    def verdict(self) -> str:
        """The judgement's verdict, or "not-applicable"."""
        return "not-applicable" if self.judgement is None else self.judgement.verdict


@dataclass(frozen=True, repr=False)
class BoundCheck:
    """The result of `check_bound`, on n lengths.

    Attributes:
        lengths: the values of T.
        assumptions: the prior's γ, or the assumptions that it fails.
        trained: the trained models' kl. `excess` is the paper's measure of them, (n,).
        params: the trained parameters at each length. The paper's p is kept up to lag 4096.
        outcomes: how each run ended: "converged", "stuck" or "unfinished". `learnt` says what it learnt, if known.
        controls: models that should fail, by name, each judged with its own C.
        exponent: the slope of log kl on the longer half, and `law` the power of T, with or without a factor log T.
        sharp_constant: K, the limit of T·kl for the conditional k-gram, or None where that is not defined.
    """

    lengths: tuple[int, ...]
    assumptions: Assumptions
    trained: Series
    excess: Floats
    params: tuple[Params, ...]
    outcomes: tuple[str, ...]
    learnt: tuple[str, ...]
    controls: dict[str, Series]
    exponent: laws.Exponent
    law: laws.Law
    sharp_constant: dynamics.Value | None

    def __repr__(self) -> str:
        span = f"T = {self.lengths[0]} to {self.lengths[-1]}"
        converged = f"{self.outcomes.count('converged')} of {len(self.outcomes)} converged"
        return f"BoundCheck({self.verdict}, kl ≈ {self.law}, {span}, {converged})"

    @property
    def verdict(self) -> str:
        """One of "holds", "violated" and "vacuous"; or "not-applicable" if the prior fails an assumption."""
        return self.trained.verdict

    @property
    def a(self) -> Floats:
        """The trained parameter named "a" at each length, (n, ...)."""
        try:
            return np.array([params["a"] for params in self.params])
        except (KeyError, IndexError, TypeError):
            raise AttributeError("The model has no parameter named 'a'; see `params`.") from None


def check_bound(
    prior: dynamics.Prior,
    lengths: Sequence[int] = DEFAULT_LENGTHS,
    c: float = 1.0,
    *,
    model: "Callable[[dynamics.Problem], dynamics.Setup] | None" = None,
    query: str | None = None,
    start: str = "uniform",
    eps: float | None = None,
    method: str = "flow",
    window: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    checkpoints: MutableMapping[str, dict[str, np.ndarray]] | None = None,
    **training: Any,
) -> BoundCheck:
    """Train from the start at each length, and judge kl against Theorem 4's bound.

    Args:
        prior: the law of the kernel. If it fails an assumption, the rate is measured and there is no verdict.
        lengths: at least four rising values of T.
        c: the theorem's constant.
        model: a function from a `Problem` to a `dynamics.Setup` on it. Its one control, "untrained", is its start.
            The default is the paper's model, whose controls are "untrained", "stage-1-only" and "wrong-lag"; or above
            order 1, "untrained", "too-few-lags" and "equal-weights".
        query, start, eps: as for `dynamics.Problem`.
        method: "flow" or "gd".
        window: the paper's model's largest lag. The default is T at order 1, and k at order k.
        seed: fixes every draw. A length's result does not depend on the other lengths.
        progress: called with the name of the current task and the fraction of it that is done.
        checkpoints: a mapping, such as a `shelve`, that gains each finished length. Lengths that it already has are
            not trained again, so keep it for calls that differ in nothing but `lengths` and `c`.
        **training: keywords for `dynamics.solve`, or with a `model`, for `dynamics.descend`.

    Returns:
        The verdict, with the losses, outcomes and controls behind it and the law that the losses follow.

    Example:
        >>> import dynamics, theory
        >>> def score(params, window, query):
        ...     return params["a"] * (window[1] == query[0])
        >>> def make(problem):
        ...     return dynamics.Setup(dynamics.Objective(problem, dynamics.WindowModel(score, window=1)), {"a": 0.0})
        >>> prior = dynamics.FinitePrior([[[0.8, 0.2], [0.2, 0.8]], [[0.2, 0.8], [0.8, 0.2]]])
        >>> check = theory.check_bound(prior, [10**2, 10**3, 10**4, 10**5], model=make)
        >>> check.verdict, check.controls["untrained"].verdict, round(check.law.exponent, 2)
        ('holds', 'violated', 1.0)
    """
    grid = tuple(checks.integer("length", length, 2) for length in checked_lengths(lengths).tolist())
    problems = [dynamics.Problem(prior, length, query, start, eps) for length in grid]
    seed, met = checks.integer("seed", seed, 0), check_assumptions(prior)
    verdict.judge(grid, np.ones(len(grid)), met.gamma or 1.0, c)  # refuses a bad c before any training
    given = training if window is None else {"window": window, **training}
    trainer = PaperModel(window, training) if model is None else OwnModel(model, given)
    longest, finished, runs = trainer.solved(problems[-1]), {} if checkpoints is None else checkpoints, []
    for index, (length, problem) in enumerate(zip(grid, problems, strict=True)):
        progress("training over lengths", index / len(grid))
        if (arrays := finished.get(str(length))) is None:
            finished[str(length)] = arrays = trainer.train(problem, method, seed + (length << 20)).arrays()
        runs.append(Trained.from_arrays(arrays))
    trained, control_kl = np.transpose([(run.kl, run.stderr) for run in runs]), [run.control_kl for run in runs]
    controls = dict(zip(runs[0].controls, np.transpose(control_kl, (1, 2, 0)), strict=True))

    def series(kl: Floats, stderr: Floats) -> Series:
        slack, untrained = np.maximum(stderr, trained[1]), controls["untrained"]
        return Series(
            kl, stderr, None if met.gamma is None else verdict.judge(grid, kl, met.gamma, c, slack, *untrained)
        )

    try:
        constant = sharp_constant(longest, seed=seed)
    except ValueError:  # K needs a stationary law, which training does not
        constant = None
    return BoundCheck(
        lengths=grid,
        assumptions=met,
        trained=series(*trained),
        excess=np.array([run.excess for run in runs]),
        params=tuple(trainer.params(problem, run.theta) for problem, run in zip(problems, runs, strict=True)),
        outcomes=tuple(run.outcome for run in runs),
        learnt=tuple(run.learnt for run in runs),
        controls={name: series(*values) for name, values in controls.items()},
        exponent=laws.exponent(grid, *trained),
        law=laws.law(grid, *trained),
        sharp_constant=constant,
    )

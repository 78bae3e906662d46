"""Control variates: the T = ∞ closed form for the spread between kernels, and martingales for that between chains."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains, counting
from dynamics.data.averaging import Control, replicate_means
from dynamics.data.draws import Draws
from dynamics.data.priors import RegularPrior
from dynamics.data.problem import MAX_CONTEXTS, Problem
from dynamics.engines import costs, stationary
from dynamics.engines.reduced import tables
from dynamics.engines.scores import Scores
from dynamics.engines.task import Task
from dynamics.models.ekbote import Ekbote

COUNT_FEATURES = 5
_LEAST_RATIO = 4
_MOST_SLOPES = 8


def fewest_kernels(problem: Problem) -> int:
    """How many kernels a control needs for its error bars to be sound.

    What it leaves unexplained is skewed where kernels can come close to the edge of the simplex.
    """
    return 64 if isinstance(problem.prior, RegularPrior) else 256


def bounded(problem: Problem, kernels: Floats) -> tuple[Floats, Floats]:
    """Kernels with no transition rarer than a chain can show, which bounds the features; and their μ."""
    mixed = chains.mix(kernels, 1 / (problem.length + 1))
    return mixed, chains.stationary_law(mixed)


def count_features(problem: Problem, kernels: Floats, prefixes: Integers) -> Floats:
    """`COUNT_FEATURES` statistics of each group of chains, with mean exactly 0 for every kernel.

    A transition's count less what its row predicts is a martingale M, and so is M² less its predicted variance.
    The weights follow the first-order terms of the loss in the counts, at small and at large a, and the second-order.
    """
    mixed, law = (np.moveaxis(part, -1, 0) for part in bounded(problem, kernels))
    stack, law = np.moveaxis(kernels, -1, 0), law + 1 / (problem.length + 1)
    counts = counting.transition_counts(prefixes, problem.states, problem.order)
    expected = (counts @ np.ones(problem.states))[..., None] * stack[:, None]
    counts -= expected
    pooled, tokens = counts.sum(axis=1), law.reshape(len(law), -1, problem.states).sum(axis=1)[:, None]
    smoothed = mixed + 1 / (problem.length * law[..., None])
    first = pooled * mixed / tokens
    leak = (pooled * tokens / smoothed).sum(axis=2) / law ** (1 + (problem.query == "uniform"))
    second = np.einsum("gmcs,gmcs->gcs", counts, counts) - expected.sum(axis=1) * (1 - stack)
    by_row, second_by_row = first.sum(axis=2), (second / smoothed).sum(axis=2)
    features = by_row, by_row / law, leak, second_by_row / law / problem.length, second_by_row / law**2 / problem.length
    return np.stack(features, axis=1).sum(axis=2) / problem.length


def _limits(
    task: Task, theta: Floats | None, table: Scores | None
) -> Iterator[tuple[tuple[int, int], Callable[[], Scores]]]:
    """The spans and the maker of tables that act much as the model does, the closest first."""
    if (model := task.reduced) and theta is not None:
        heaviest = int(theta[1 : task.problem.order + 5].argmax())
        for window in (min(lag, task.size - 2) for lag in (max(heaviest, task.problem.order), task.problem.order)):
            narrow = tables.head(model, task.problem, theta, window)
            yield (window, (window - 1) * model.first_lag), partial(_head_table, model, narrow)
    elif table and task.spans:
        yield task.spans, partial(table.late, _MOST_SLOPES)


def _head_table(model: Ekbote, theta: Floats) -> Scores:
    logits, slopes = tables.logit_table(model, theta, len(theta) - 2, False)
    return Scores(logits, slopes[:-1])  # the slopes in p sum to 0


def limit_control(
    task: Task, theta: Floats | None, table: Scores | None, draws: Draws, seconds: float, rng: np.random.Generator
) -> Control | None:
    """A control for an average over `draws`, at a cost of about `seconds`; or None where one would not pay.

    Its features are the loss and gradient at T = ∞. Their mean comes from many more kernels, drawn afresh and paired
    replicate by replicate, so that the error of that mean is part of the reported error.
    """
    problem = task.problem
    if draws.listed is not None or draws.count < 0.9 * fewest_kernels(problem) or problem.contexts > MAX_CONTEXTS:
        return None
    drawing = costs.kernel_draw(draws.prior.dimension, problem.acceptance)
    for spans, make in _limits(task, theta, table):
        count = int(seconds / (stationary.seconds(problem, spans, spans[0] + 2) + drawing))
        if count >= _LEAST_RATIO * draws.count and (spans[0] + 3) * float(problem.states) ** (sum(spans) + 2) < 2**22:
            limit = stationary.WindowSum(problem, make())
            break
    else:
        return None

    def features(kernels: Floats) -> Floats:
        mixed, law = bounded(problem, kernels)
        rarity = 1 / (law + problem.states / (problem.length + 1))
        return np.column_stack([limit(mixed, law), rarity.mean(axis=0)])

    many = Draws(problem, count, rng, replicates=draws.replicates, edges=True)
    means = replicate_means(many, lambda kernels, _: features(kernels), limit.chunk)
    return Control(features, np.broadcast_to(means, (draws.replicates, means.shape[1])))

"""Estimators of the next token from a sequence alone: the conditional k-gram and the Bayes predictor."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.data import windows
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import DirichletPrior, Prior


def follower_counts(tokens: ArrayLike, states: int, order: int) -> Floats:
    """Row n counts the tokens that followed earlier occurrences of the context ending at n: (..., n, S)."""
    checked = checks.tokens(tokens, states)
    contexts = windows.contexts(checked, states, checks.integer("order", order, 0, int(62 / np.log2(max(states, 2)))))
    by_context = np.argsort(contexts, axis=-1, kind="stable")
    ranked = np.take_along_axis(contexts, by_context, axis=-1)
    followers = np.take_along_axis(np.roll(checked, -1, axis=-1), by_context, axis=-1)[..., None] == np.arange(states)
    before = followers.cumsum(axis=-2) - followers
    first = np.diff(ranked, prepend=-2) != 0
    counts = (before - np.maximum.accumulate(before * first[..., None], axis=-2)) * (ranked >= 0)[..., None]
    result = np.empty(counts.shape)
    np.put_along_axis(result, by_context[..., None], counts, axis=-2)
    return result


def conditional_kgram(tokens: ArrayLike, states: int, order: int) -> Floats:
    """The paper's Definition 2: the frequencies of the tokens that followed the current context before.

    Args:
        tokens: whole numbers below `states`, (..., n).
        states, order: S, and the context's length k.

    Returns:
        The estimate after each prefix, (..., n, S). Rows are NaN where the context is new.

    Example:
        >>> import theory
        >>> theory.conditional_kgram([0, 1, 0, 0, 1, 0], states=2, order=1)[-1].round(2).tolist()
        [0.33, 0.67]
    """
    counts = follower_counts(tokens, states, checks.integer("order", order, 1))
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def _log_likelihoods(prior: FinitePrior, tokens: Integers) -> Floats:
    """The log-probability of each transition of `tokens` under each kernel, (..., n, kernels); 0 before the first."""
    contexts = np.roll(windows.contexts(tokens, prior.states, prior.order), 1, axis=-1)
    with np.errstate(divide="ignore"):
        terms = np.log(prior.kernels).transpose(1, 2, 0)[contexts, tokens]
    terms[..., : prior.order, :] = 0.0
    return terms


def posterior(prior: FinitePrior, log_likelihoods: Floats) -> Floats:
    """Weights on the prior's kernels from their log-likelihoods, along the last axis."""
    from scipy import special

    log_weights = log_likelihoods + np.log(prior.weights)
    if np.isneginf(log_weights.max(axis=-1)).any():
        raise ValueError("No kernel of the prior can produce these tokens; check them, or make the kernels positive.")
    return special.softmax(log_weights, axis=-1)


def bayes_predictor(prior: Prior, tokens: ArrayLike) -> Floats:
    """The posterior mean law of the next token, with a uniform start. For Dirichlet(α) rows it is add-α smoothing.

    Args:
        prior: a `DirichletPrior` or a `FinitePrior`.
        tokens: whole numbers below S, (..., n).

    Returns:
        The law after each prefix, (..., n, S).
    """
    if isinstance(prior, DirichletPrior):
        counts = follower_counts(tokens, prior.states, prior.order) + prior.alpha
        return counts / counts.sum(axis=-1, keepdims=True)
    if not isinstance(prior, FinitePrior):
        raise ValueError(f"{prior!r} has no closed-form posterior; use a DirichletPrior or a FinitePrior.")
    checked = checks.tokens(tokens, prior.states)
    weights = posterior(prior, _log_likelihoods(prior, checked).cumsum(axis=-2))
    contexts = windows.contexts(checked, prior.states, prior.order)
    laws = np.einsum("...k,k...s->...s", weights, prior.kernels[:, contexts])
    return np.where(contexts[..., None] >= 0, laws, 1 / prior.states)

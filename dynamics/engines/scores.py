"""A window model's scores as a table over all windows of tokens, which is all that the closed forms need of it."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import windows
from dynamics.engines.reduced import tables
from dynamics.engines.task import Scoring, Task

MOST_SLOPES = 32
"""With more parameters than this, gradients are taken in the table and carried back by autodiff."""
MAX_ENTRIES = 2**25


class Scores:
    """Layer 2's logits, less each query's largest.

    Attributes:
        logits: (query windows, positions, windows before a position, its token). The positions are 0..span, where the
            last stands for all later ones, or that one alone. The last axis has length 1 if the token plays no part.
        slopes: the derivatives in each parameter, along a new first axis; or None.
        pull: from rows of what `chain` gives to rows of gradients in the parameters.
    """

    def __init__(self, logits: Floats, slopes: Floats | None, pull: Callable[[Floats], Floats] = lambda rows: rows):
        self.logits, self.slopes, self.pull = logits, slopes, pull
        self.weights = np.exp(logits)

    @cached_property
    def spread(self) -> float:
        """The range of the finite logits."""
        return -float(self.logits.min(where=self.logits > -np.inf, initial=0.0))

    @property
    def columns(self) -> int:
        """The length of a gradient before `pull`."""
        return self.logits.size if self.slopes is None else len(self.slopes)

    def chain(self, d_logits: Floats, query: int, out: Floats) -> None:
        """Add to `out`, (count, columns), what derivatives in one query's logits, (count, ...), contribute."""
        flat = d_logits.reshape(len(d_logits), -1)
        if self.slopes is None:
            out[:, query * flat.shape[1] : (query + 1) * flat.shape[1]] += flat
        else:
            out += flat @ self.slopes[:, query].reshape(len(self.slopes), -1).T

    def late(self, most: int) -> "Scores":
        """The table of the late positions alone. If it has over `most` slopes, they give way to that in its scale."""
        logits = self.logits[:, -1:]
        few = self.slopes is not None and len(self.slopes) <= most
        return Scores(
            logits, self.slopes[:, :, -1:] if self.slopes is not None and few else np.nan_to_num(logits, neginf=0)[None]
        )


def entries(task: Task, span: int, early: bool) -> float:
    """The size of `score_table`'s result."""
    assert task.spans
    columns = 1 + (task.size if task.reduced or task.size <= MOST_SLOPES else 0)
    return columns * (span + 1 if early else 1) * float(task.problem.states) ** min(span + task.spans[1] + 2, 60)


def _newest_first(states: int, span: int, seen: int, width: int) -> Integers:
    """Every window of `span` tokens as a score sees it, (S^span, width): its `seen` newest, and then -1."""
    tokens = windows.every(states, span)[:, ::-1][:, : min(seen, width)]
    return np.pad(tokens, ((0, 0), (0, width - tokens.shape[1])), constant_values=-1)


def arguments(task: Task, span: int, early: bool) -> tuple[Integers, Integers]:
    """The windows (positions, S^span, S, J+1) and the queries (S^(K+1), K+1) at which a table takes the score."""
    assert task.spans
    model, states, queried = task.scoring.model, task.problem.states, task.spans[1] + 1
    positions = range(0 if early else span, span + 1)
    keys = np.stack([_newest_first(states, span + 1, position + 1, model.window + 1) for position in positions])
    return keys.reshape(len(keys), -1, states, keys.shape[-1]), _newest_first(
        states, queried, queried, model.query_window + 1
    )


def traced_logits(scoring: Scoring, theta: Any, keys: Any, queries: Any) -> Any:
    """`Scores.logits` in JAX. The shift is differentiated too, so the best-matched keys have a slope of exactly 0."""
    import jax
    import jax.numpy as jnp

    params, flat = scoring.layout.tree(theta), keys.reshape(-1, keys.shape[-1])
    logits = jax.vmap(lambda query: scoring.model.logits(params, flat, query))(queries)
    top = logits.max(axis=1, keepdims=True)
    return (logits - jnp.where(jnp.isfinite(top), top, 0.0)).reshape(len(queries), *keys.shape[:-1])


@cache
def _compiled() -> tuple[Callable[..., Any], ...]:
    import jax

    def with_slopes(scoring: Scoring, theta: Any, *tokens: Any) -> Any:
        slopes, logits = jax.jacfwd(lambda theta: (traced_logits(scoring, theta, *tokens),) * 2, has_aux=True)(theta)
        return logits, jax.numpy.moveaxis(slopes, -1, 0)

    def pull(scoring: Scoring, theta: Any, keys: Any, queries: Any, rows: Any) -> Any:
        logits, pullback = jax.vjp(lambda theta: traced_logits(scoring, theta, keys, queries), theta)
        return jax.lax.map(lambda row: pullback(row.reshape(logits.shape))[0], rows)

    return tuple(jax.jit(function, static_argnums=0) for function in (traced_logits, with_slopes, pull))


def require_sound(logits: Floats, keys: Integers, queries: Integers) -> None:
    """Refuse a table with a NaN or +inf, and say where the score gave it."""
    if not (logits < np.inf).all():
        query, *key = np.argwhere(~(logits < np.inf))[0]
        raise ValueError(
            f"The score is {logits[query, *key]} for the window {keys[*key].tolist()} and the query "
            f"{queries[query].tolist()}; return a finite number, or -inf to leave the position out."
        )


def score_table(task: Task, theta: Floats, span: int, early: bool) -> Scores:
    """The table on windows with `span` ≥ J tokens before the position, and with the `early` positions if asked."""
    if task.reduced:
        return Scores(*tables.logit_table(task.reduced, theta, span, early))
    import jax

    plain, with_slopes, pull = _compiled()
    given = task.scoring, theta, *arguments(task, span, early)

    def pulled(rows: Floats) -> Floats:
        with jax.enable_x64(True):
            return np.asarray(pull(*given, rows))

    with jax.enable_x64(True):
        logits, slopes = (
            map(np.asarray, with_slopes(*given)) if task.size <= MOST_SLOPES else (np.asarray(plain(*given)), None)
        )
    require_sound(logits, *given[2:])
    return Scores(logits, None, pulled) if slopes is None else Scores(logits, np.where(logits > -np.inf, slopes, 0.0))

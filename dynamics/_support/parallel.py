"""An ordered map over threads, whose results do not depend on how many there are."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from dynamics._support import checks

Task = TypeVar("Task")
Result = TypeVar("Result")

THREADS_VARIABLE = "INDUCTION_THREADS"
_MOST_BY_DEFAULT = 8


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """How many threads an engine uses."""
    asked = os.environ.get(THREADS_VARIABLE)
    if asked is None:
        return min(cores(), _MOST_BY_DEFAULT)
    return checks.integer(THREADS_VARIABLE, int(asked) if asked.isdecimal() else asked, 1)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """Free one large block. glibc then keeps blocks up to its size for reuse, which saves many page faults."""
    np.empty(31 * 2**20, dtype=np.uint8)


def ordered_map(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """`map(function, tasks)`, a few tasks ahead at most, so that memory does not grow with their number."""
    workers, remaining = threads(), iter(tasks)
    _keep_freed_memory()
    first = list(itertools.islice(remaining, 2))
    with _libraries().limit(limits=1, user_api="blas"):
        if workers == 1 or len(first) == 1:
            yield from map(function, itertools.chain(first, remaining))
            return
        with ThreadPoolExecutor(workers) as pool:
            pending: deque[Future[Result]] = deque()
            for task in itertools.chain(first, remaining):
                pending.append(pool.submit(function, task))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

"""Engines by name, and the `auto` choice."""

from typing import Any

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.engines import costs
from dynamics.engines.base import Engine, OutOfReach
from dynamics.engines.enumeration import Enumeration
from dynamics.engines.monte_carlo import MonteCarlo
from dynamics.engines.regression import Regression
from dynamics.engines.small_a.expansion import Expansion
from dynamics.engines.small_a.linear import Linear
from dynamics.engines.task import Task
from dynamics.engines.transfer import Transfer

ENGINES: dict[str, type[Engine]] = {kind.name: kind for kind in (Enumeration, Transfer, Expansion, Linear, MonteCarlo)}
"""Every engine, by name. Enter a subclass of `Engine` here to add one."""
_SLACK = 2.0


def _named(name: str, task: Task, samples: int | None, calls: int) -> Engine:
    if ENGINES[name] is MonteCarlo:
        try:
            return Regression(task, samples, calls)
        except OutOfReach:
            pass
    return ENGINES[name](task, samples, calls)


def candidates(
    task: Task, name: str, samples: int | None, calls: int, theta: Floats, moving: Any = None
) -> list[Engine]:
    """The engine `name` alone; or for "auto", all that suit the point `theta`, the best first.

    Those that are quick, or within a factor of 2 of the quickest, lead: an exact one, and then by the cost of accuracy.

    Args:
        calls: about how many evaluations are to come.
        moving: the index of the parameters that are to be trained, if any.
    """
    if checks.choice("engine", name, ("auto", *ENGINES)) != "auto":
        return [_named(name, task, samples, calls)]
    able, refusals = [], []
    for each, kind in ENGINES.items():
        try:
            if not kind.approximate and (engine := _named(each, task, samples, calls)).suits(theta, moving):
                able.append(engine)
        except OutOfReach as refusal:
            refusals.append(str(refusal))
    if not able:
        raise OutOfReach("\n".join(["No unbiased engine can serve this problem.", *refusals]))
    quickest = min(engine.total for engine in able)
    limit = max(_SLACK * quickest, costs.QUICK_ESTIMATE if calls == 1 else costs.QUICK_STAGE)

    def rank(engine: Engine) -> tuple[float, bool, float]:
        return max(engine.total, limit), not engine.exact, engine.total / (1 if engine.exact else engine.worth)

    return sorted(able, key=rank)

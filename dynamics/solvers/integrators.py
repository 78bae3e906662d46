"""The two solvers. Each yields (time, θ) along its path, starting at time 0. Flow time is η × steps."""

import math
from collections.abc import Iterator

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.solvers.system import Diverged, System

Path = Iterator[tuple[float, Floats]]

_MOST_EVALUATIONS = 100_000
_LARGEST_IMPLICIT = 2050
_LARGEST_IMPLICIT_STAGE_ONE = 10
_STIFF_LAGS = 8


def gradient_descent(system: System, theta: Floats, step_size: float, steps: int) -> Path:
    """θ ← θ - η∇L. It yields every early step, and then steps half a percent apart."""
    step = 0
    yield 0.0, theta
    while step < steps:
        stop = min(step + 1 + step // 200, steps)
        theta, step = system.descend(theta, step_size, step, stop), stop
        yield step * step_size, theta


def _jacobian(system: System, theta: Floats) -> Floats:
    """∂θ'/∂θ by differences, in a and the heaviest lags. Light lags are not stiff, so their columns are left 0."""
    result, velocity = np.zeros((len(theta), len(theta))), system.velocity(theta)
    for index in [*np.argsort(theta[:-1])[-_STIFF_LAGS:], -1]:
        moved, step = theta.copy(), 1e-7 * max(1.0, abs(theta[index]))
        moved[index] += step
        result[:, index] = (system.velocity(moved) - velocity) / step
    return result


def gradient_flow(system: System, theta: Floats, time: float, tolerance: float) -> Path:
    """θ' = -∇L, with a local error of about `tolerance` in every coordinate.

    The flow is stiff near a minimum, so it uses LSODA where the size allows. Stage 1 mostly saturates instead.
    """
    from scipy import integrate

    yield 0.0, theta
    if time == 0:
        return
    if len(theta) <= (_LARGEST_IMPLICIT_STAGE_ONE if system.moves == "p" else _LARGEST_IMPLICIT):
        options = {"rtol": tolerance, "atol": tolerance, "jac": lambda _, point: _jacobian(system, point)}
        solver = integrate.LSODA(system, 0.0, theta, time, **options)
    else:
        scaled = max(tolerance / math.sqrt(len(theta)), 1e-13)  # SciPy's error norm is a root mean square
        solver = integrate.RK45(system, 0.0, theta, time, rtol=scaled, atol=scaled)
    while solver.status == "running":
        before, message = solver.y.copy(), solver.step()
        if solver.status == "failed" or solver.nfev > _MOST_EVALUATIONS:
            cause = message or f"it needed over {_MOST_EVALUATIONS:,} evaluations"
            raise Diverged(
                f"The flow stopped at time {solver.t:.3g} ({cause}); use a shorter time or a looser tolerance."
            )
        if (pieces := min(int(abs(solver.y - before).max() / 0.1), 8)) > 1:
            between = solver.dense_output()
            yield from ((moment, between(moment)) for moment in np.linspace(solver.t_old, solver.t, pieces + 1)[1:-1])
        yield float(solver.t), solver.y.copy()

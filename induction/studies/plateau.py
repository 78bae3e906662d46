"""How long stage 1's flow takes to put half the weight on lag 1, by length."""

import numpy as np

import dynamics
import theory
from dynamics._support.progress import Progress
from induction import stock
from induction.store import Record

FIGURES = ("plateau",)
_LENGTHS, _A = (30, 100, 300, 1000, 3000, 10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6), 0.05


def half_time(length: int, seed: int) -> float:
    """The flow time at which lag 1 has half the weight, by SciPy's event finder on the stage-1 system."""
    from scipy import integrate, special

    def half(_: float, theta: np.ndarray) -> float:
        return special.softmax(theta[:-1])[1] - 0.5

    half.terminal = True  # type: ignore[attr-defined]
    system = dynamics.system(stock.problem(length), engine="linear", seed=seed)
    start, tolerance = np.append(np.zeros(length + 1), _A), 1e-4 / np.sqrt(length)
    solution = integrate.solve_ivp(system, (0, 1e12), start, events=half, t_eval=[], rtol=tolerance, atol=tolerance)
    return float(solution.t_events[0][0])


def compute(seed: int, progress: Progress) -> Record:
    signal, measured = theory.lag_signals(stock.problem(_LENGTHS[0]), 1, seed=seed).value[1], []
    for length in _LENGTHS:
        progress("plateaus", length / _LENGTHS[-1])
        measured.append(half_time(length, seed))
    predicted = [theory.plateau_time(length, _A, signal) for length in _LENGTHS]
    summary = {"lengths": _LENGTHS, "measured": measured, "predicted": predicted}
    return Record("plateau", {**stock.SETTINGS, "a": _A, "seed": seed}, summary, {}, FIGURES)

"""How long stage 1's flow takes to put half the weight on lag 1, by length."""

import dynamics
import theory
from dynamics._support.progress import Progress
from induction import stock
from induction.store import Record

FIGURES = ("plateau",)
_LENGTHS, _A = (30, 100, 300, 1000, 3000, 10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6), 0.05


def compute(seed: int, progress: Progress) -> Record:
    signal, measured = theory.lag_signals(stock.problem(_LENGTHS[0]), 1, seed=seed).value[1], []
    for length in _LENGTHS:
        progress("plateaus", length / _LENGTHS[-1])
        run = dynamics.solve(stock.problem(length), "flow", a=_A, stage2=dynamics.Stage(steps=0), points=16, seed=seed)
        measured.append((run.half_time, run.stderr.half_time))
    predicted = [theory.plateau_time(length, _A, signal) for length in _LENGTHS]
    times, errors = zip(*measured, strict=True)
    summary = {"lengths": _LENGTHS, "measured": times, "stderr": errors, "predicted": predicted}
    return Record("plateau", {**stock.SETTINGS, "a": _A, "seed": seed}, summary, {}, FIGURES)

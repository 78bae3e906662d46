"""Every estimate of running time, in seconds on one core, and every budget that is set against one.

They come from sizes alone, so that a choice of engine or of samples is the same on every machine.
"""

import math

LONGEST = 3600.0
"""An evaluation that is expected to take longer than this is refused."""
LONGEST_DESCENT = 900.0
"""So is a stage of gradient descent."""
ESTIMATE = 2.0
"""What a single estimate may take, by default."""
IN_TRAINING = 0.02
"""What one of many evaluations may take."""
REFINED = 0.1
"""What it may take once a path has been found to fit the noise of fewer samples."""
HISTORY = 8.0
"""What the losses in a stage's history may take. Past it, the history has fewer points."""
TABLE = 0.6
"""What a table that serves a whole stage may take."""
QUICK_ESTIMATE, QUICK_STAGE = 0.3, 3.0
"""Below these, time does not count against a more accurate engine."""
PLAIN_STEPS = 20.0
"""Steps that the user counted out are taken one by one if they fit in this."""
PROBE = 15.0
"""What may be spent on finding out whether more training would help."""
DEFAULT_DESCENT = 30.0
"""What a named optimiser may take by default, unless it needs longer for most of its way."""
STEP = 1.5e-4
"""The overhead of an optimiser's step."""
CURVATURE = 8.0
"""What products with the Hessian may take on the samples of a single estimate."""
CONTROL_SHARE = 0.6
"""What a control variate may add to an evaluation."""
SEQUENCES_PER_KERNEL = 256
"""How many sampled sequences one kernel's closed form is taken to be worth. It varies from 30 to 5,000."""
CALL, TABULATED_CALL = 1e-3, 3e-5
"""The overhead of an evaluation, and the whole cost of an interpolated one."""


def fitting(seconds: float, each: float, fewest: int, most: int) -> int:
    """The power of 2 of things that take `each` and fit in `seconds`, held between `fewest` and `most`."""
    return min(most, max(fewest, 1 << int(math.log2(max(seconds / max(each, 1e-12), 1)))))


def kernel_draw(dimension: int, acceptance: float) -> float:
    """Drawing one kernel."""
    return 2e-8 * dimension / acceptance


def chain_draw(states: int, length: int) -> float:
    """Drawing one chain and counting its windows."""
    return length * (1.2e-8 + 3e-10 * states)


def sequence_weights(states: int, length: int, positions: int) -> float:
    """Weighing every sequence under one kernel."""
    return 1e-8 * positions * float(states) ** (length + 2) + 1e-6


def autodiff(entries: float) -> float:
    """The loss and gradient of a JAX model on one sequence, for which it computes `entries` numbers."""
    return 1e-9 * entries + 2e-7


def outer_product(size: int) -> float:
    """Adding one gradient of `size` entries to a covariance."""
    return 5e-11 * size**2


def every_position(states: int, length: int) -> float:
    """What it adds to score the positions before the last."""
    return 7e-8 * states * length


def convolution(states: int, length: int, window: int) -> float:
    """The loss and gradient of the paper's model on one prefix, with every query."""
    per_entry = 1.2e-8 + (1.5e-9 * window if window < 8 else 1.8e-9 * math.log2(length + window))
    return states * (length + 1) * per_entry + 3e-8 * states**2 + 5e-7


def lag_by_lag(states: int, length: int, window: int) -> float:
    """The gradient of the paper's model on one sequence, with no FFT."""
    return (length + 1) * (4e-10 * window * (1 - window / (2 * length + 2)) + 2e-8 + 4e-9 * states) + 5e-7


def tally(states: int, entries: float, columns: int) -> float:
    """The loss and gradient from one tally of `entries` counts, against a table with so many `columns` a query."""
    return (1e-10 * columns * states + 6e-9) * entries + 4e-8 * states**2 + 5e-7


def tape(operations: float, inputs: float) -> float:
    """One Laplace integral of one kernel."""
    return 1.2e-8 * (operations + 6 * inputs) + 1e-6


def window_sum(states: int, contexts: int, keys: float, queries: float, columns: int) -> float:
    """The sum over pairs of windows at T = ∞, for one kernel."""
    return (
        states * (1e-10 * columns * queries * keys + 2e-9 * ((columns + 9) * queries + keys))
        + 2e-9 * contexts**3
        + 2e-7
    )


def lag_product(states: int, window: int) -> float:
    """The product over lags at T = ∞, for one kernel."""
    return 4e-9 * (window + 2) * (states**3 + 6 * states**2)


def lag_signals(states: int) -> float:
    """The lag signals of one kernel."""
    return 2e-5 + 3e-8 * states**3


def near_signals(states: int) -> float:
    """The first few of them."""
    return 2e-6 + 1e-7 * states**2 + 2e-9 * states**3


def lag_scan(window: int) -> float:
    """A few passes over p."""
    return 3e-8 * window + 1e-4


def first_order(states: int, steps: float, entries: float, chain_query: bool) -> float:
    """One kernel's part of the first-order table: `steps` of its chain, and `entries` filled one by one."""
    return 16 * states**2 * (steps * (2e-8 + 1e-9 * states * (3 + states * chain_query)) + 5e-10 * entries)

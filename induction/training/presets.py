"""The named experiments: which jobs each one trains, at its quick and its full size."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from dynamics._support import checks
from induction.training.dictionary_job import DictionaryJob
from induction.training.job import Job
from induction.training.markov_job import MarkovJob

FIGURES = {
    "single": ("trained_loss", "trained_attention"),
    "orders": ("trained_loss", "trained_attention"),
    "one-layer": ("trained_depth",),
    "lags": ("trained_lags",),
    "robustness": ("trained_robustness",),
    "dictionary": ("trained_dictionary", "trained_spectrum"),
}
"""Each experiment and its figures."""
NAMED = tuple(name for name in FIGURES if name != "single")

_ORDERS = {
    "quick": {"single": (2,), "orders": (1, 2, 3), "one-layer": (1, 2), "lags": (1,), "robustness": (1, 2)},
    "full": {"single": (2,), "orders": (1, 2, 3), "one-layer": (1, 2, 3), "lags": (1,), "robustness": (1, 2, 3)},
}
_MARKOV_STEPS = {"quick": 3000, "full": 15000}
_LONG = {"order": 2, "length": 128, "steps": 4000}
"""The full one-layer experiment also has this cell: at length 32 the one layer is wider than its input is long."""
_WIDTHS = {"quick": (16,), "full": (4, 8, 16, 32)}
_DICTIONARY_STEPS = {"quick": 1000, "full": 4000}
_ROWS: tuple[dict[str, Any], ...] = (
    {"layout": "same", "start": "random", "pairs": 100, "states": 1000},
    {"layout": "same", "start": "fourier", "pairs": 100, "states": 1000},
    {"layout": "consecutive", "start": "random", "pairs": 10, "states": 20},
    {"layout": "consecutive", "start": "random", "pairs": 20, "states": 200},
    {"layout": "consecutive", "start": "random", "pairs": 100, "states": 1000},
)
_SELECTORS = ("layout", "start")
"""Options that pick rows of the dictionary tables. Any other option replaces the preset's value in every job."""


def job_type(experiment: str) -> Any:
    """The class of the experiment's jobs."""
    return DictionaryJob if experiment == "dictionary" else MarkovJob


def jobs(experiment: str, preset: str, seed: int, seeds: int | None, options: Mapping[str, Any]) -> list[Job]:
    """The jobs of `experiment`, with `options` in place of the preset's values, for seeds from `seed` up."""
    checks.choice("experiment", experiment, FIGURES)
    checks.choice("preset", preset, _ORDERS)
    kind = job_type(experiment)
    if foreign := options.keys() - {field.name for field in fields(kind)}:
        raise ValueError(f"--{min(foreign)} does not apply to the experiment {experiment}; leave it out.")
    if experiment == "dictionary":
        rows = [row for row in _ROWS if all(options.get(name, row[name]) == row[name] for name in _SELECTORS)]
        if not rows:
            raise ValueError("No row of the tables has that layout and start; the Fourier start needs --layout same.")
        cells = [row | {"width": w, "steps": _DICTIONARY_STEPS[preset]} for row in rows for w in _WIDTHS[preset]]
    else:
        cells = [{"order": order, "steps": _MARKOV_STEPS[preset]} for order in _ORDERS[preset][experiment]]
        cells += [_LONG] if (experiment, preset) == ("one-layer", "full") else []
    if experiment == "lags" and options.get("order", 1) != 1:
        raise ValueError("The experiment lags compares first-order models; leave --order out.")
    if experiment == "one-layer" and options.get("layers") == 1:
        raise ValueError("The experiment one-layer adds the one-layer models itself; leave --layers out.")

    default = 3 if preset == "full" and experiment in NAMED else 1
    count = checks.integer("seeds", default if seeds is None else seeds, 1, 1000)
    found: list[Job] = [kind(**cell | dict(options), seed=seed + n) for cell in cells for n in range(count)]
    if experiment == "one-layer":
        found += [_one_layer(job) for job in found]
    return list(dict.fromkeys(found))


def _one_layer(job: Job) -> Job:
    """`job` with one layer, widened until it has at least as many parameters."""
    shallow = replace(job, layers=1)
    while shallow.architecture.parameters < job.architecture.parameters:
        shallow = replace(shallow, width=shallow.width + 1)
    return shallow

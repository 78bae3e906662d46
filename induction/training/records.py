"""Running an experiment's jobs into one record, and reading models and shipped results back."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dynamics._support import checks
from dynamics._support.progress import Progress
from dynamics.models.transformer import Transformer
from induction import store
from induction.training import lookup, markov, presets
from induction.training.dictionary_job import DictionaryJob
from induction.training.job import Job
from induction.training.loop import fit
from induction.training.markov_job import MarkovJob

_WEIGHTS = "weights/"


def _measure(experiment: str, job: Job, model: Transformer) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The numbers of one trained model, and the arrays that a figure may show of it."""
    if isinstance(job, DictionaryJob):
        before, after = lookup.spectrum(job, job.initial()), lookup.spectrum(job, model)
        numbers = lookup.accuracy(job, model) | {"power_at_1": after[0], "peak_power": after.max()}
        return numbers, {"spectra": np.array([before, after], dtype=np.float32)}
    assert isinstance(job, MarkovJob)
    examination = markov.Examination(job, model)
    numbers = examination.losses() | examination.attention()
    return numbers | (examination.robustness() if experiment == "robustness" else {}), examination.maps()


def _group(job: Job, members: list[int], runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The mean of each number over the runs that differ only in their seed, and the SD if there are several."""
    settings = {name: value for name, value in asdict(job).items() if name != "seed"}
    names = [name for name, value in runs[members[0]].items() if isinstance(value, float) and name not in settings]
    values = {name: [runs[index][name] for index in members] for name in names}
    return {
        **settings,
        "parameters": job.architecture.parameters,
        "runs": members,
        **{name: np.mean(value) for name, value in values.items()},
        "sd": {name: np.std(value, ddof=1) for name, value in values.items()} if len(members) > 1 else None,
        **({"published": lookup.published(job)} if isinstance(job, DictionaryJob) else {}),
    }


def run(
    experiment: str, jobs: Sequence[Job], settings: dict[str, Any], folder: Path, fresh: bool, progress: Progress
) -> store.Record:
    """Train and measure `jobs`, with their checkpoints under `folder`.

    The summary has an entry in `runs` for each job and one in `groups` for each set of seeds. Arrays are named
    `<what>_<index of the run>`. A record of one job also has its numbers at the top level, and its weights.
    """
    runs: list[dict[str, Any]] = []
    arrays: dict[str, np.ndarray] = {}
    members: dict[Job, list[int]] = {}
    for index, job in enumerate(jobs):

        def counted(task: str, fraction: float, number: int = index + 1) -> None:
            progress(f"{number} of {len(jobs)}: {task}" if len(jobs) > 1 else task, fraction)

        model, arrays[f"curve_{index}"] = fit(job, folder, counted, fresh)
        numbers, pictures = _measure(experiment, job, model)
        runs.append(asdict(job) | {"parameters": model.parameters} | numbers)
        siblings = members.setdefault(replace(job, seed=0), [])
        if not siblings:
            arrays |= {f"{name}_{index}": array for name, array in pictures.items()}
        siblings.append(index)
    summary: dict[str, Any] = {"groups": [_group(job, found, runs) for job, found in members.items()], "runs": runs}
    if experiment == "lags" and isinstance(jobs[0], MarkovJob):
        summary["reduced_lags"] = markov.reduced_lags(jobs[0])
    if len(jobs) == 1:
        resolved = asdict(jobs[0])
        summary |= {name: value for name, value in runs[0].items() if name not in resolved}
        settings = settings | resolved
        arrays |= {_WEIGHTS + name: array.astype(np.float32) for name, array in model.weights.items()}
    return store.Record("train", settings, store.plain(summary), arrays, presets.FIGURES[experiment])


def model_of(record: store.Record) -> Transformer:
    """The trained model in the record of a single training."""
    weights = {key.removeprefix(_WEIGHTS): array for key, array in record.arrays.items() if key.startswith(_WEIGHTS)}
    if not weights:
        raise ValueError("This run holds no weights; only `induction train` with a single job stores them.")
    kind = presets.job_type(record.settings["experiment"])
    job = kind(**{field.name: record.settings[field.name] for field in fields(kind)})
    return Transformer(job.architecture, weights)


def shipped_folder(experiment: str) -> Path:
    """Where the result of `induction train --experiment EXPERIMENT --preset full` is stored."""
    return store.SHIPPED / f"trained-{checks.choice('experiment', experiment, presets.NAMED)}"


def shipped(experiment: str) -> store.Record:
    """The stored result of `induction train --experiment EXPERIMENT --preset full`."""
    return store.load(shipped_folder(experiment))

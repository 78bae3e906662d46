"""Saving a `dynamics.Run` or `Ensemble`, and loading it as the same object."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from induction import files, store
from induction.store import Record

if TYPE_CHECKING:
    import dynamics

_RUNS = ("solve", "descend", "ensemble")


def record_of(result: "dynamics.Run | dynamics.Ensemble[Any]") -> Record:
    """What is stored of a run, or of many."""
    versions = {"versions": result.stored["versions"]} if result.stored else {}
    return Record(result.kind, result.settings, result.summary, result.arrays, result.figures, **versions)


def save(result: "dynamics.Run | dynamics.Ensemble[Any] | Record", folder: str | Path) -> Path:
    """Store a run as `folder`, with no pickle.

    Args:
        result: what `solve`, `descend`, their `_many` forms or `load` returned.
        folder: a new or empty folder. One that holds anything is refused.

    Returns:
        The folder, from which `load` reads the run and `induction figures --from` draws it.
    """
    import dynamics

    if not isinstance(result, dynamics.Run | dynamics.Ensemble | Record):
        raise ValueError(f"Cannot save a {type(result).__name__}; give a run first and then a folder.")
    folder = Path(folder).resolve()
    files.prepare(folder.parent)
    try:
        store.save_as(result if isinstance(result, Record) else record_of(result), folder)
    except FileExistsError as error:
        raise ValueError(f"{folder} exists already, and a run replaces nothing; give a new folder.") from error
    return folder


def load(folder: str | Path, objective: "dynamics.Objective | None" = None, like: Any = None) -> Any:
    """Read what is stored in `folder`.

    Args:
        objective: that of a run on your own model or prior, which are code and so are not stored. Without it the run
            has all its results, but cannot `evaluate` or `predict`.
        like: parameters in the pytree that the run's should have, if that is not made of dicts, lists and tuples.

    Returns:
        A `dynamics.Run` or `Ensemble` for training by `solve` or `descend`, and a `Record` for any other command.
        All have `kind`, `settings`, `summary`, `arrays`, `data`, `figures` and `versions`.
    """
    record = store.load(folder)
    if record.kind not in _RUNS or "history_time" not in record.arrays:
        return record
    from induction import rebuilding

    try:
        return rebuilding.result(record, objective, like)
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"The run in {folder} is incomplete ({error!r}); give a folder that is intact.") from error

"""Train a full transformer, or run a named experiment. Repeat a stopped command to resume it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from dynamics._support.progress import Progress
from dynamics.models.transformer.tasks import Layout
from induction import options
from induction.store import Record
from induction.training import presets, records
from induction.training import report as reporting
from induction.training.dictionary_job import Start
from induction.training.markov_job import Mlp, Positions

Experiment = Literal["single", "orders", "one-layer", "lags", "robustness", "dictionary"]


def _override(text: str, default: str) -> Any:
    return Option(help=text, show_default=default)


@dataclass(frozen=True)
class Settings:
    experiment: Annotated[Experiment, Option(help="One model on Markov chains, or a named set.")] = "single"
    preset: Annotated[Literal["quick", "full"], Option(help="The budget; options below override it.")] = "quick"
    states: Annotated[int | None, _override("Number of symbols, S or N.", "2; by row")] = None
    order: Annotated[int | None, _override("Markov order, k.", "2; by experiment")] = None
    length: Annotated[int | None, _override("Sequence length, T.", "32")] = None
    width: Annotated[int | None, _override("Width, d.", "32; by column")] = None
    layers: Annotated[int | None, _override("Number of layers.", "2; 1 for dictionary")] = None
    heads: Annotated[int | None, _override("Heads in each layer.", "1")] = None
    mlp: Annotated[Mlp | None, _override("Each layer's MLP.", "paper")] = None
    positions: Annotated[Positions | None, _override("Position vectors.", "relative")] = None
    layout: Annotated[Layout | None, _override("dictionary: only these rows.", "all")] = None
    start: Annotated[Start | None, _override("dictionary: only these rows.", "all")] = None
    pairs: Annotated[int | None, _override("dictionary: number of pairs, n.", "by row")] = None
    queries: Annotated[int | None, _override("dictionary: queries after each.", "16")] = None
    steps: Annotated[int | None, _override("Training steps.", "by preset")] = None
    batch: Annotated[int | None, _override("Sequences in a step.", "32")] = None
    rate: Annotated[float | None, _override("AdamW's peak learning rate.", "0.005; 0.02 for dictionary")] = None
    decay: Annotated[float | None, _override("AdamW's weight decay.", "0.001")] = None
    seeds: Annotated[int | None, _override("Seeds to train, from --seed up.", "1; 3 for a full experiment")] = None
    seed: options.Seed = 0
    fresh: Annotated[bool, Option("--fresh", help="Ignore the checkpoints in DIR/checkpoints.")] = False


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    general = {name: given.pop(name, None) for name in ("experiment", "preset", "seed", "seeds")}
    fresh = given.pop("fresh")
    jobs = presets.jobs(**general, options=given)
    return records.run(settings.experiment, jobs, general | given, out, fresh, progress)


def report(record: Record) -> Iterator[object]:
    return reporting.tables(record.summary)

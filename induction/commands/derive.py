"""Derive the gradients, the two flows and their constants with SymPy, as text or as a LaTeX document."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, Option

from dynamics._support.progress import Progress
from dynamics.data.problem import Query
from induction.store import Record
from theory import symbolic

Name = Literal["gradients", "population", "stage1", "signals", "stage2", "constant"]
NAMES = get_args(Name)


@dataclass(frozen=True)
class Settings:
    names: Annotated[list[Name] | None, Argument(help="Which to derive.", show_default="all")] = None
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX document instead of text.")] = False
    query: Annotated[Query, Option(help="Law of the last token.")] = "uniform"
    alpha: Annotated[float, Option(help="population, signals: concentration of the Dirichlet rows.")] = 1.0
    states: Annotated[int, Option(help="population: number of tokens, S.")] = 2
    length: Annotated[int, Option(help="population: sequence length, T.")] = 2
    window: Annotated[int | None, Option(help="population: keep lags 0..J.", show_default="T")] = None
    eps: Annotated[float | None, Option(help="population: smoothing inside the log.", show_default="1/(T+1)")] = None
    norm: Annotated[bool, Option("--norm", help="population: normalise the score, as in stage 2.")] = False
    lags: Annotated[int, Option(help="signals: the last lag.")] = 5


def _check(settings: Settings) -> list[str]:
    """The chosen derivations. Refuses bad settings before SymPy is imported."""
    names: list[str] = list(dict.fromkeys(settings.names or NAMES))
    _, length, _ = symbolic.arguments.population(settings.states, settings.length, settings.window)
    symbolic.arguments.eps(settings.eps, length)
    symbolic.arguments.signals(settings.lags, settings.alpha, settings.query if "signals" in names else "uniform")
    return names


def _recipes(s: Settings) -> dict[str, Callable[[], dict[str, "symbolic.Derivation"]]]:
    options = {key: getattr(s, key) for key in ("states", "length", "window", "norm", "query", "alpha", "eps")}
    return {
        "gradients": lambda: {
            "gradients": symbolic.sequence_gradients(),
            "gradients_norm": symbolic.sequence_gradients(norm=True),
        },
        "population": lambda: {"population": symbolic.population_loss(**options)},
        "stage1": lambda: {"stage1": symbolic.stage1_flow(s.query)},
        "signals": lambda: {"signals": symbolic.two_state_signals(s.lags, s.alpha, s.query)},
        "stage2": lambda: {"stage2": symbolic.stage2_flow(s.query)},
        "constant": lambda: {"constant": symbolic.sharp_constant(s.query)},
    }


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    names = _check(settings)
    derivations = {"model": symbolic.reduced_model()}
    for done, name in enumerate(names):
        progress("deriving", done / len(names))
        derivations |= _recipes(settings)[name]()
    results = {
        key: {
            step.name: {"expression": str(step.right), "approximate": step.approximate}
            for step in derivation.steps
            if step.name
        }
        for key, derivation in derivations.items()
    }
    document = (symbolic.as_latex if settings.latex else symbolic.as_text)(*derivations.values())
    return Record("derive", asdict(settings) | {"names": names}, {"results": results, "document": document})


def report(record: Record) -> Iterator[str]:
    yield record.summary["document"]

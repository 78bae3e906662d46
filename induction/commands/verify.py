"""Check the constructions and the INDEX protocol against their definitions. Exits 1 on a mismatch."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from dynamics._support import checks
from dynamics._support.progress import Progress
from induction import options, terminal
from induction.store import Record
from theory import circuits

_GROUPS: dict[str, tuple[tuple[str, ...], list[Any]]] = {
    "kgram": (("states", "order", "length"), [(3, 2, 64), (2, 1, 64), (2, 3, 256), (2, 6, 1024), (8, 6, 1024)]),
    "induction": (("states", "length"), [(3, 64), (1000, 1024)]),
    "dictionary": (("states", "pairs", "frequencies"), [(1000, 100, 2), (1000, 100, 1), (1000, 100, 8), (4, 3, 1)]),
    "index": (("bits", "precision"), [(32, 16)]),
}
"""Each group's size options and default sizes. Giving any option checks one size, completed from the first."""
_MOST = {"length": 2**13, "states": 2**14}


@dataclass(frozen=True)
class Settings:
    claims: Annotated[
        list[str] | None, Argument(help=f"Any of {', '.join(_GROUPS)}.", metavar="[CLAIM]...", show_default="all")
    ] = None
    states: Annotated[int | None, Option(help="Number of symbols, S or N.", show_default="several")] = None
    order: Annotated[int | None, Option(help="kgram: the order, k.", show_default="several")] = None
    length: Annotated[int | None, Option(help="kgram, induction: length, T.", show_default="several")] = None
    pairs: Annotated[int | None, Option(help="dictionary: number of pairs, n.", show_default="several")] = None
    frequencies: Annotated[int | None, Option(help="dictionary: frequencies, F.", show_default="several")] = None
    bits: Annotated[int | None, Option(help="index: size of Alice's input, r.", show_default="32")] = None
    precision: Annotated[int | None, Option(help="index: bits in each number sent, p.", show_default="16")] = None
    tolerance: Annotated[float, Option(help="Largest error allowed in any output.")] = 1e-8
    seed: options.Seed = 0


def _suites(settings: Settings) -> list[Any]:
    """Everything to check. Building it refuses bad sizes before any check runs."""
    groups = [checks.choice("CLAIM", name, _GROUPS) for name in dict.fromkeys(settings.claims or _GROUPS)]
    names = {name for fields, _ in _GROUPS.values() for name in fields}
    given = {name: value for name, value in asdict(settings).items() if name in names and value is not None}
    given = {name: checks.integer(name, value, 1, _MOST.get(name, 2048)) for name, value in given.items()}
    if unused := set(given) - {name for group in groups for name in _GROUPS[group][0]}:
        raise ValueError(f"--{min(unused)} does not apply to {', '.join(groups)}; leave it out.")
    seed, claims, suites = settings.seed, circuits.claims, list[Any]()
    makers = {"kgram": claims.Kgrams, "induction": claims.InductionHeads, "dictionary": claims.Dictionaries}
    for group in groups:
        fields, sizes = _GROUPS[group]
        if given.keys() & fields:
            size = dict(zip(fields, sizes[0], strict=True))
            if "pairs" in size:
                size["pairs"] = min(size["pairs"], given.get("states", size["states"]))
            sizes = [tuple(given.get(name, size[name]) for name in fields)]
        for values in sizes:
            if group == "index":
                suites += [claims.Reduction(task, values[0], values[1], seed) for task in get_args(circuits.Task)]
            else:
                suites.append(makers[group](*values, tolerance=settings.tolerance, seed=seed))
    return suites


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    suites, results = _suites(settings), []
    for done, suite in enumerate(suites):
        progress("verifying", done / len(suites))
        results += [result._asdict() | {"margin": result.margin, "holds": result.holds} for result in suite]
    summary: dict[str, Any] = {"status": int(not all(result["holds"] for result in results)), "claims": results}
    found = {s.task: s.counterexample for s in suites if isinstance(s, circuits.claims.Reduction)}
    summary["counterexamples"] = {task: asdict(example) for task, example in found.items() if example}
    kgrams = [suite for suite in suites if isinstance(suite, circuits.claims.Kgrams)]
    if kgrams:
        last = kgrams[-1]
        rows = circuits.parameter_counts(last.states, last.order, last.length)
        summary["parameters"] = {"sizes": last.sizes, "counts": [row._asdict() for row in rows]}
    return Record("verify", asdict(settings), summary)


def report(record: Record) -> Iterator[Any]:
    summary = record.summary
    yield terminal.table(
        ("claim", "sizes", "inputs", "worst error", "limit", "margin", "result"),
        (
            (
                *(row[key] for key in ("claim", "sizes", "inputs")),
                f"{row['error']:.2g}",
                f"{'≥' if row['breaks'] else '≤'} {row['limit']:.2g}",
                f"{row['margin']:.2g}×",
                "ok" if row["holds"] else "MISMATCH",
            )
            for row in summary["claims"]
        ),
    )
    if "parameters" in summary:
        yield f"Parameters at {summary['parameters']['sizes']}:"
        counts = (
            [f"{v:,}" if isinstance(v, int) else v or "" for v in row.values()]
            for row in summary["parameters"]["counts"]
        )
        yield terminal.table(("model", "published formula", "stored here", "non-zero here"), counts)
    for task, example in summary["counterexamples"].items():
        yield f"Counterexample ({task}): Alice sends {example['message']} for both inputs, at index {example['index']}."
        for tokens, right in zip(example["tokens"], example["right"], strict=True):
            text = "".join("01?"[token] for token in tokens) if task == "induction" else " ".join(map(str, tokens))
            yield f"  {text}  → {right}; Bob answers {example['answer']}"
    failed, count = sum(not row["holds"] for row in summary["claims"]), len(summary["claims"])
    yield f"\n{failed} of {count} claims fail." if failed else f"\nAll {count} claims hold."

"""A training record as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from induction import terminal

Row = Mapping[str, Any]


def _spread(group: Row, runs: list[Row], name: str, digits: int, scale: float = 1) -> str:
    """`mean (SD)` over several seeds, or `value ± standard error` for one."""
    if group["sd"]:
        return f"{scale * group[name]:.{digits}f} ({scale * group['sd'][name]:.{digits}f})"
    return terminal.with_error(scale * group[name], scale * runs[group["runs"][0]]["stderr"][name])


def _markov(summary: Row) -> Iterator[object]:
    groups, runs = summary["groups"], summary["runs"]
    sizes = ("order", "length", "layers", "parameters")
    yield terminal.table(
        (*sizes, "loss", "Bayes floor", "best lower order", "excess", "gap closed, %"),
        (
            (
                *(group[name] for name in sizes),
                _spread(group, runs, "loss", 4),
                f"{group['floor']:.4f}",
                f"{group['floor'] + group['gap']:.4f}",
                _spread(group, runs, "excess", 5),
                _spread(group, runs, "closed", 2, 100),
            )
            for group in groups
        ),
    )

    def mean(group: Row, name: str) -> np.ndarray:
        return np.mean([runs[index][name] for index in group["runs"]], axis=0)

    def lags(weights: Any) -> str:
        return " ".join(f"{weight:.2f}" for weight in weights[:6])

    rows = [
        (
            *(g[name] for name in sizes[:3]),
            lags(mean(g, "lags")),
            f"{g['on_matches']:.2f}",
            f"{g['on_matches_if_even']:.2f}",
        )
        for g in groups
    ]
    if "reduced_lags" in summary:
        rows.append((1, groups[0]["length"], "reduced", lags(summary["reduced_lags"]), "", ""))
    yield terminal.table((*sizes[:3], "layer 1: lags 0, 1, ...", "last layer: on matches", "if even"), rows)
    for name, title in (("noise", "noise"), ("noise_add_one", "noise, for add-1"), ("quantised", "bits a weight")):
        if name in runs[0]:
            header_row = (f"excess at {title}", *(f"{level:g}" for level, *_ in runs[0][name]))
            cells = ((f"order {g['order']}", *(f"{value:.5f}" for value in mean(g, name)[:, 1])) for g in groups)
            yield terminal.table(header_row, cells)


def _dictionary(summary: Row) -> Iterator[object]:
    header = ("layout", "start", "pairs", "states", "width")
    yield terminal.table(
        (*header, "accuracy, %", "published", "guess any token", "commonest value", "power at frequency 1"),
        (
            (
                *(group[name] for name in header),
                _spread(group, summary["runs"], "accuracy", 2),
                "{:.2f} ({:.2f})".format(*group["published"]) if group["published"] else "",
                *(f"{group[name]:.2f}" for name in ("guess_any_token", "guess_commonest_value", "power_at_1")),
            )
            for group in summary["groups"]
        ),
    )


def tables(summary: Row) -> Iterator[object]:
    """Things for Rich to print."""
    first = summary["groups"][0]
    yield from _dictionary(summary) if "accuracy" in first else _markov(summary)
    seeds = len(first["runs"])
    yield f"On fresh data; {f'mean (SD) over {seeds} seeds' if seeds > 1 else 'one seed, ± one standard error'}."

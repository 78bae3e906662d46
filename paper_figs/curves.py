"""Reading histories, and drawing them as curves."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from dynamics.solvers.result import under
from paper_figs import Data

_STAGE_LINES = ("-", "--", ":", "-.")
_SYMBOLS = {"states": "S", "length": "T", "gamma": "γ", "alpha": "α", "order": "order"}


def data_of(source: Any) -> Data:
    """The data of a run, an ensemble or a record. Those of a list of runs are under `run0_`, `run1_`, ..."""
    if isinstance(source, list | tuple) and source:
        parts = [data_of(each) for each in source]
        return {"runs": parts} | {
            f"run{index}_{name}": value for index, part in enumerate(parts) for name, value in part.items()
        }
    if not isinstance(data := getattr(source, "data", source), Mapping):
        raise ValueError(f"Cannot draw a {type(source).__name__}; give a run, a list of runs, or a record's data.")
    return data


def members(data: Data) -> list[Data]:
    """The data of each of several runs."""
    if "runs" not in data:
        return [data]
    return [{**data, **own, **under(f"run{index}_", data)} for index, own in enumerate(data["runs"])]


def stage_of(data: Data, prefix: str, stage: int) -> dict[str, Any]:
    """The history stored under `prefix`, at the points of one stage that a logarithmic time axis can show."""
    chosen = (data[f"{prefix}_stage"] == stage) & (data[f"{prefix}_time"] > 0)
    return {name: column[chosen] for name, column in under(f"{prefix}_", data).items()}


def column(history: Data, name: str) -> np.ndarray:
    """A column by its name in `History.to_frame`."""
    if name in history and history[name].ndim == 1:
        return history[name]
    stem, digits = re.fullmatch(r"(.*?)((?:_\d+)*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
    index = tuple(map(int, digits.split("_")[1:]))
    if (
        stem not in history
        or history[stem].ndim != 1 + len(index)
        or np.greater_equal(index, history[stem].shape[1:]).any()
    ):
        names = ", ".join(key + "_0" * (value.ndim - 1) for key, value in history.items())
        raise ValueError(f"The history has no column {name!r}; give one like {names}.")
    return history[stem][:, *index]


def setting(name: str, value: Any) -> str:
    """Such as "T = 256"."""
    if name == "length":
        value = "∞" if float(value) == math.inf else f"{int(value):,}"
    return (
        f"{_SYMBOLS.get(name, name)} = {value:g}"
        if isinstance(value, float)
        else f"{_SYMBOLS.get(name, name)} = {value}"
    )


def problem_title(data: Data, without: Sequence[str] = ()) -> str:
    """S, T and the prior."""
    names = [
        "states",
        *["order"] * (data["order"] > 1),
        "length",
        "gamma",
        *["alpha"] * (data["alpha"] != 1 or not data["gamma"]),
    ]
    parts = [setting(name, data[name]) for name in names if data[name] is not None and name not in without]
    count = len(data.get("prior_kernels", ()))
    return ", ".join(parts + [f"{count:,} kernel{'s' * (count > 1)}"] * bool(count))


def time_label(plans: Sequence[Data]) -> str:
    """What the time of these stages is counted in."""
    stepped = {plan.get("optimizer") not in (None, "gd", "flow") and plan["time"] == plan["steps"] for plan in plans}
    return "steps" if stepped == {True} else "flow time (η × steps)" if stepped == {False} else "flow time, or steps"


def curve(
    axes: Axes, data: Data, name: str, stage: int, prefixes: Sequence[str] = ("low", "history", "high"), **look: Any
) -> Line2D:
    """One column over one stage: a run's, or an ensemble's median in its band."""
    history = stage_of(data, prefixes[1], stage)
    (line,) = axes.plot(history["time"], column(history, name), **look)
    if f"{prefixes[0]}_time" in data:
        low, high = (column(stage_of(data, prefix, stage), name) for prefix in prefixes[::2])
        axes.fill_between(history["time"], low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    return line


def log_axis(axes: Axes) -> None:
    """A logarithmic y axis, with plain numbers if it spans under two decades."""
    axes.set_yscale("log")
    if (decades := np.ptp(np.log10(axes.get_ylim()))) < 2:
        marks = (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
        axes.yaxis.set(major_locator=LogLocator(subs=marks), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")


def _differences(datas: Sequence[Data]) -> list[str]:
    """For each run, the settings in which the runs differ. The seed counts only if nothing else does."""
    names = (*_SYMBOLS, "method")
    values = [{name: data.get(name) for name in names} | {"batch": data["stages"][0].get("batch")} for data in datas]
    texts = [{name: setting(name, value) for name, value in own.items() if value is not None} for own in values]
    differ = [name for name in values[0] if len({own.get(name) for own in texts}) > 1]
    if not differ:
        return [setting("seed", data["seed"]) if len(datas) > 1 else "" for data in datas]
    return [", ".join(own[name].removeprefix("method = ") for name in differ if name in own) for own in texts]


def overlay(axes: Axes, runs: Any, name: str, stage: int | None, labels: Any, look: dict[str, Any]) -> None:
    """`paper_figs.plot`, on these axes."""
    if isinstance(runs, Mapping) and "history_time" not in runs:
        runs, labels = list(runs.values()), labels or list(runs)
    datas = [data_of(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    if not datas or not all("history_time" in data for data in datas):
        raise ValueError("There is no history to draw; give runs of solve or descend.")
    labels = look.pop("label", labels)
    texts = _differences(datas) if labels is None else [labels] if isinstance(labels, str) else list(map(str, labels))
    if len(texts) != len(datas):
        raise ValueError(f"There are {len(texts)} labels for {len(datas)} runs; give one for each.")
    if stage is not None and not all(stage in data["history_stage"] for data in datas):
        raise ValueError(f"stage is {stage!r}, which a run does not have; stages count from 1.")
    plans: list[Any] = []
    lowest = math.inf
    for data, text in zip(datas, texts, strict=True):
        own, numbers = dict(look), [stage] if stage else range(1, len(data["stages"]) + 1)
        for place, number in enumerate(numbers):
            label = ", ".join(filter(None, [text, f"stage {number}" * (len(numbers) > 1)])).replace("$", r"\$")
            line = curve(axes, data, name, number, label=label, **own)
            if not look.keys() & {"linestyle", "ls"}:
                line.set_linestyle(_STAGE_LINES[place % len(_STAGE_LINES)])  # type: ignore[arg-type]
            own |= {} if "c" in own else {"color": line.get_color()}
            plans, lowest = [*plans, data["stages"][number - 1]], np.min(line.get_ydata(), initial=lowest)
    axes.set(xscale="log", xlabel=axes.get_xlabel() or time_label(plans))
    axes.set_ylabel(axes.get_ylabel() or name, parse_math=bool(axes.get_ylabel()))
    if name == "kl" and 0 < lowest < math.inf:
        axes.set_yscale("log")
    if axes.get_legend_handles_labels()[0]:
        axes.legend()

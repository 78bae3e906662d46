"""Reading the stored histories of the reduced model."""

from typing import Any

from paper_figs import Data


def stage_of(data: Data, prefix: str, stage: int) -> dict[str, Any]:
    """The history stored under `prefix`, at the points of one stage that a logarithmic time axis can show."""
    chosen = (data[f"{prefix}_stage"] == stage) & (data[f"{prefix}_time"] > 0)
    return {key.removeprefix(f"{prefix}_"): data[key][chosen] for key in data if key.startswith(f"{prefix}_")}

"""How long computations report their progress without printing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current task and the fraction of it that is done."""


def silent(task: str, fraction: float) -> None:
    """The default progress callback."""

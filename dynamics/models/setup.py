"""A model made ready to train."""

from typing import TYPE_CHECKING, NamedTuple

from dynamics._support.layout import Params
from dynamics.models.stage import Stage

if TYPE_CHECKING:
    import dynamics


class Setup(NamedTuple):
    """The arguments of `descend`, in order: `dynamics.descend(*setup)` trains it.

    Attributes:
        objective: the problem and the model.
        params: the start.
        stages: the schedule.
    """

    objective: "dynamics.Objective"
    params: Params
    stages: tuple[Stage, ...] | list[Stage] = (Stage(),)

"""What a run and an ensemble share with every stored record."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from dynamics._support.packing import Arrays


def under(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The entries whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Result(ABC):
    """A result that can be told in plain values and arrays, which is how `induction.save` and `paper_figs` take it.

    Attributes:
        settings: the problem, the seed and all else that was asked for.
        stored: the fields of the record that it was loaded from, if it was.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    stored: Mapping[str, Any] = field(default_factory=dict)
    _KIND: ClassVar[str]

    @abstractmethod
    def _summary(self) -> dict[str, Any]: ...

    @abstractmethod
    def _arrays(self) -> Arrays: ...

    @property
    def kind(self) -> str:
        """One of "solve", "descend" and "ensemble"."""
        return self.stored.get("kind", self._KIND)

    @property
    def summary(self) -> dict[str, Any]:
        """Its results, as `--json` prints them."""
        return self.stored["summary"] if self.stored else self._summary()

    @property
    def arrays(self) -> Arrays:
        """The parameters, the history and any kernels, by name."""
        return self.stored["arrays"] if self.stored else self._arrays()

    @property
    def data(self) -> dict[str, Any]:
        """Settings, summary and arrays in one mapping: the input of a figure."""
        return {**self.settings, **self.summary, **self.arrays}

    @property
    def figures(self) -> tuple[str, ...]:
        """The modules of `paper_figs` that draw it."""
        return self.stored.get("figures", ("training",))

    @property
    def versions(self) -> dict[str, str]:
        """Those of the libraries that computed it, if it was loaded."""
        return self.stored.get("versions", {})

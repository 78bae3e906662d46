"""The check of the induction head."""

from collections.abc import Iterator
from dataclasses import dataclass

from dynamics.models.transformer import Transformer
from theory.circuits import measures
from theory.circuits.accuracy import TOLERANCE
from theory.circuits.claims.result import Result, worst
from theory.circuits.claims.trials import trials
from theory.circuits.induction import induction_transformer


@dataclass(frozen=True)
class InductionHeads:
    """The two-layer induction head at one size."""

    states: int
    length: int
    tolerance: float = TOLERANCE
    seed: int = 0

    def __post_init__(self) -> None:
        self.model()
        if self.states * self.length > 2**25:
            raise ValueError(f"One input would have over {2**25:,} outputs; lower the states or the length.")

    def model(self) -> Transformer:
        """The construction."""
        return induction_transformer(self.states, self.length, self.tolerance)

    def __iter__(self) -> Iterator[Result]:
        model, tried = self.model(), trials(self.states, 1, self.length, self.seed)
        claim, sizes = f"Induction head, 2 layers of width {model.width}", f"S={self.states} T={self.length}"
        errors = [(len(tokens), measures.induction_error(model, tokens)) for tokens in tried]
        yield worst(claim, sizes, errors, self.tolerance)

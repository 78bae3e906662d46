"""The checks of the INDEX protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynamics._support import checks
from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer, tasks
from dynamics.models.transformer.architecture import Positions
from theory.circuits.accuracy import ROUNDING
from theory.circuits.claims.result import Result, worst
from theory.circuits.protocol import Counterexample, IndexProtocol, Task

_LAYERS: dict[Positions, Layer] = {"relative": Layer(2, (Sublayer(),)), "absolute": Layer(1, norm="query-key")}


@dataclass(frozen=True)
class Reduction:
    """The INDEX protocol for one task, on one-layer models with random weights."""

    task: Task
    bits: int = 32
    precision: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        self.protocol(2, (Layer(),), "none", self.precision)
        if self.precision < 6:
            raise ValueError(
                f"precision is {self.precision}; Bob's bound is first-order in the rounding, so give 6 or more."
            )

    def protocol(self, width: int, layers: tuple[Layer, ...], positions: Positions, precision: int) -> IndexProtocol:
        """The protocol for a random model of this shape."""
        bits = checks.integer("bits", self.bits, 4, 1024)
        symbols = 3 if self.task == "induction" else bits
        architecture = Architecture(symbols, symbols, width, 2 * bits, layers, positions)
        model = Transformer.random(architecture, np.random.default_rng(self.seed))
        return IndexProtocol(model, bits, precision, self.task)

    def small(self) -> IndexProtocol:
        """A protocol whose message is shorter than Alice's input, and short enough to search."""
        return self.protocol(2, (Layer(),), "absolute", min((self.bits - 1) // 3, 6))

    @cached_property
    def counterexample(self) -> Counterexample | None:
        """Two inputs that the small protocol confuses."""
        return self.small().counterexample(self.seed, tries=2**20)

    def __iter__(self) -> Iterator[Result]:
        rng, errors = np.random.default_rng(self.seed), []
        for positions, layer in _LAYERS.items():
            protocol = self.protocol(8, (layer,), positions, self.precision)
            for index in rng.integers(self.bits, size=32):
                data = rng.integers(2, size=self.bits)
                reply = protocol.bob(protocol.alice(data), index)
                own = protocol.model.predict(protocol.tokens(data, index), last=1)[0]
                errors.append((1, (abs(reply.output - own) / (reply.bound + 64 * ROUNDING)).max()))
        sizes = f"r={self.bits} p={self.precision}"
        yield worst(f"Bob's output is the model's ({self.task}; error/bound)", sizes, errors, 1.0)
        small, found = self.small(), self.counterexample
        wrong = 0.0 if found is None else float(self._errs(small, found))
        claim = f"A {small.message_bits}-bit message fails ({self.task})"
        yield Result(claim, f"r={self.bits} p={small.precision}", 2, wrong, 0.5, breaks=True)

    def _errs(self, protocol: IndexProtocol, found: Counterexample) -> bool:
        """Replays a counterexample, taking the right answers from the task's definition."""
        tokens = found.tokens
        if self.task == "induction":
            right = tasks.induction_answers(tokens, 3)[:, -1]
        else:
            right = tokens[:, 1::2][tokens[:, :-1:2] == tokens[:, -1:]]
        replies = {protocol.bob(protocol.alice(row[1::2]), found.index).answer for row in tokens}
        return len(replies) == 1 and right[0] != right[1]

"""Each claim about the constructions, as a check that can fail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

import dynamics
from dynamics import checks, windows
from dynamics.transformer import Architecture, Layer, Sublayer, Transformer, tasks
from theory.circuits import blueprint, inputs, measures
from theory.circuits.dictionary import dictionary_transformer
from theory.circuits.fourier import hardest_lookup
from theory.circuits.induction import induction_transformer
from theory.circuits.kgram import CONSTRUCTIONS, kgram_temperature, kgram_transformer
from theory.circuits.protocol import Counterexample, IndexProtocol

_EXHAUSTIVE = 4096
"""The most sequences in a check of all inputs."""
_RANDOM = 4
_BROKEN = 0.1
"""An error that no tolerance excuses."""


class Result(NamedTuple):
    """One checked claim.

    Attributes:
        claim: what should be true.
        sizes: where it was tried.
        inputs: the number of sequences tried.
        error: the worst error seen.
        limit: what the error must stay within, or exceed if the claim is that something `breaks`.
    """

    claim: str
    sizes: str
    inputs: int
    error: float
    limit: float
    breaks: bool = False

    @property
    def margin(self) -> float:
        """The factor by which the claim holds; below 1, or NaN, it fails."""
        small, large = (self.limit, self.error) if self.breaks else (self.error, self.limit)
        return large / small if small else math.inf

    @property
    def holds(self) -> bool:
        return self.margin >= 1


def _worst(claim: str, sizes: str, errors: list[tuple[int, float]], limit: float) -> Result:
    counts, values = zip(*errors, strict=True)
    return Result(claim, sizes, sum(counts), float(np.max(values)), limit)


def _tried(states: int, order: int, length: int, seed: int) -> list[np.ndarray]:
    """All short inputs, and the families at full length. Rows depend on prefixes, so shorter inputs are covered."""
    size = min(inputs.longest_exhaustive(states, _EXHAUSTIVE), length + 1)
    families = inputs.families(states, order, length + 1, _RANDOM, np.random.default_rng(seed))
    groups = [windows.every(states, size), *families.values()]
    return [piece for group in groups for piece in _pieces(group, group.shape[1] * states)]


def _pieces(rows: np.ndarray, outputs: int) -> list[np.ndarray]:
    """`rows` in parts of about a million outputs, given the outputs of one row."""
    return np.array_split(rows, min(len(rows), 1 + len(rows) * outputs // 2**20))


@dataclass(frozen=True)
class Kgrams:
    """The claims of arXiv 2508.07208 at one size. Making one refuses a size that float64 cannot resolve."""

    states: int
    order: int
    length: int
    tolerance: float = blueprint.TOLERANCE
    seed: int = 0

    def __post_init__(self) -> None:
        self.model("Theorem 3")

    @property
    def sizes(self) -> str:
        return f"S={self.states} k={self.order} T={self.length}"

    def model(self, name: str) -> Transformer:
        """The construction `name`, one of `CONSTRUCTIONS`."""
        options = CONSTRUCTIONS[name]
        return kgram_transformer(self.states, self.order, self.length, tolerance=self.tolerance, **options)

    def check(self, name: str, model: Transformer) -> Result:
        """Whether `model` is the conditional k-gram at every position."""
        tried = _tried(self.states, self.order, self.length, self.seed)
        errors = [(len(tokens), measures.kgram_error(model, tokens, self.order)) for tokens in tried]
        return _worst(name, self.sizes, errors, self.tolerance)

    def __iter__(self) -> Iterator[Result]:
        for name in CONSTRUCTIONS:
            yield self.check(name, self.model(name))
        states, order, length = self.states, self.order, self.length
        tokens = measures.probes(states, order, length, np.random.default_rng(self.seed))
        coarse, places = measures.coarse_kgram(states, order, length), measures.sufficient_places(states, order, length)
        error = measures.kgram_error(coarse.rounded(places, activations=True), tokens, order)
        yield Result(
            f"Error 1/T with {coarse.integer_bits + places} bits", self.sizes, len(tokens), error, 1 / max(length, 2)
        )
        if order == 1 and length > 1:
            yield self._against_reduced_model()
        if order > 1 and length >= 4 * order + 4:  # shorter inputs need not hold a match beside a near miss
            tokens = inputs.echoes(states, order, min(length + 1, 128), 32, np.random.default_rng(self.seed))
            for part, name in (("relu", "ReLU"), ("norm", "norm")):
                model = kgram_transformer(states, order, length, tolerance=self.tolerance, without=part)  # type: ignore[arg-type]
                error = measures.kgram_error(model, tokens, order)
                yield Result(f"Theorem 3 breaks without its {name}", self.sizes, len(tokens), error, _BROKEN, True)

    def _against_reduced_model(self) -> Result:
        """With all weight on lag 1 and a = κ, the reduced model differs only by counting position 0 if x_0 = x_T."""
        tokens = np.random.default_rng(self.seed).integers(self.states, size=(64, self.length + 1))
        tokens[:, 0] = (tokens[:, -1] + 1) % self.states
        tokens[:, 1] = tokens[:, -1]  # so that the 1-gram is defined
        problem = dynamics.Problem(dynamics.DirichletPrior(self.states), self.length)
        kappa = kgram_temperature(1, self.length, self.tolerance)
        reduced = dynamics.predict(problem, [0, kappa], kappa, tokens)
        built = self.model("Theorem 3").predict(tokens, last=1)[:, 0]
        error = float(abs(built - reduced).max())
        return Result("Equals the reduced model if x_0 ≠ x_T", self.sizes, len(tokens), error, self.tolerance)


@dataclass(frozen=True)
class InductionHeads:
    """The two-layer induction head at one size."""

    states: int
    length: int
    tolerance: float = blueprint.TOLERANCE
    seed: int = 0

    def __post_init__(self) -> None:
        self.model()
        if self.states * self.length > 2**25:
            raise ValueError(f"One input would have over {2**25:,} outputs; lower the states or the length.")

    def model(self) -> Transformer:
        """The construction."""
        return induction_transformer(self.states, self.length, self.tolerance)

    def __iter__(self) -> Iterator[Result]:
        model, tried = self.model(), _tried(self.states, 1, self.length, self.seed)
        claim, sizes = f"Induction head, 2 layers of width {model.width}", f"S={self.states} T={self.length}"
        errors = [(len(tokens), measures.induction_error(model, tokens)) for tokens in tried]
        yield _worst(claim, sizes, errors, self.tolerance)


@dataclass(frozen=True)
class Dictionaries:
    """Both lookup constructions at one size, and the temperature that the first one needs."""

    symbols: int
    pairs: int
    frequencies: int
    tolerance: float = blueprint.TOLERANCE
    seed: int = 0

    def __post_init__(self) -> None:
        checks.integer("pairs", self.pairs, 1, min(self.symbols, 2048))
        self.model("same")

    def model(self, layout: tasks.Layout) -> Transformer:
        """The construction for `layout`, with room to ask for every key."""
        size = self.symbols, self.pairs, self.frequencies
        return dictionary_transformer(*size, layout, self.tolerance, queries=self.pairs)

    def __iter__(self) -> Iterator[Result]:
        sizes, pairs = f"N={self.symbols} n={self.pairs} F={self.frequencies}", self.pairs
        size = self.symbols, pairs, self.frequencies
        hardest = hardest_lookup(*size)
        keys, values = inputs.dictionaries(self.symbols, pairs, _EXHAUSTIVE, np.random.default_rng(self.seed))
        keys, values = np.vstack([keys, hardest.tokens[:-1, 0]]), np.vstack([values, hardest.tokens[:-1, 1]])
        layouts: dict[tasks.Layout, str] = {"same": "same position, 1 layer", "consecutive": "consecutive, 2 layers"}
        for layout, name in layouts.items():
            model, tokens = self.model(layout), tasks.dictionary_tokens(keys, values, keys, self.symbols, layout)
            parts = _pieces(np.arange(len(keys)), pairs * self.symbols)
            errors = [(len(at), measures.one_hot_error(model.predict(tokens[at], pairs), values[at])) for at in parts]
            yield _worst(f"Lookup, {name} of width {model.width}", sizes, errors, self.tolerance)
        if hardest.temperature > 0:
            for side, factor in (("right 1% above", 1.01), ("wrong 1% below", 0.99)):
                model = dictionary_transformer(*size, temperature=factor * hardest.temperature)
                wrong = float(model.predict(hardest.tokens, last=1).argmax() != 0)
                claim = f"Lookup is {side} temperature {hardest.temperature:.4g}"
                yield Result(claim, sizes, 1, wrong, 0.5, breaks=factor < 1)


@dataclass(frozen=True)
class Reduction:
    """The INDEX protocol for one task, on one-layer models with random weights."""

    task: str
    bits: int = 32
    precision: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        self.protocol(2, (Layer(),), "none", self.precision)
        if self.precision < 6:
            raise ValueError(
                f"precision is {self.precision}; Bob's bound is first-order in the rounding, so give 6 or more."
            )

    def protocol(self, width: int, layers: tuple[Layer, ...], positions: str, precision: int) -> IndexProtocol:
        """The protocol for a random model of this shape."""
        bits = checks.integer("bits", self.bits, 4, 1024)
        symbols = 3 if self.task == "induction" else bits
        architecture = Architecture(symbols, symbols, width, 2 * bits, layers, positions)  # type: ignore[arg-type]
        model = Transformer.random(architecture, np.random.default_rng(self.seed))
        return IndexProtocol(model, bits, precision, self.task)  # type: ignore[arg-type]

    def small(self) -> IndexProtocol:
        """A protocol whose message is shorter than Alice's input, and short enough to search."""
        return self.protocol(2, (Layer(),), "absolute", min((self.bits - 1) // 3, 6))

    @cached_property
    def counterexample(self) -> Counterexample | None:
        """Two inputs that the small protocol confuses."""
        return self.small().counterexample(self.seed, tries=2**20)

    def __iter__(self) -> Iterator[Result]:
        rng, errors = np.random.default_rng(self.seed), []
        for layer, positions in ((Layer(2, (Sublayer(),)), "relative"), (Layer(1, norm="query-key"), "absolute")):
            protocol = self.protocol(8, (layer,), positions, self.precision)
            for index in rng.integers(self.bits, size=32):
                data = rng.integers(2, size=self.bits)
                reply = protocol.bob(protocol.alice(data), index)
                own = protocol.model.predict(protocol.tokens(data, index), last=1)[0]
                errors.append((1, (abs(reply.output - own) / (reply.bound + 64 * blueprint.ROUNDING)).max()))
        sizes = f"r={self.bits} p={self.precision}"
        yield _worst(f"Bob's output is the model's ({self.task}; error/bound)", sizes, errors, 1.0)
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

"""The checks of dictionary lookup."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dynamics._support import checks
from dynamics.models.transformer import Transformer, tasks
from theory.circuits import inputs, measures
from theory.circuits.accuracy import TOLERANCE
from theory.circuits.claims.result import Result, worst
from theory.circuits.claims.trials import EXHAUSTIVE, pieces
from theory.circuits.dictionary import dictionary_transformer
from theory.circuits.hardest import hardest_lookup


@dataclass(frozen=True)
class Dictionaries:
    """Both lookup constructions at one size, and the temperature that the first one needs."""

    symbols: int
    pairs: int
    frequencies: int
    tolerance: float = TOLERANCE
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
        keys, values = inputs.dictionaries(self.symbols, pairs, EXHAUSTIVE, np.random.default_rng(self.seed))
        keys, values = np.vstack([keys, hardest.tokens[:-1, 0]]), np.vstack([values, hardest.tokens[:-1, 1]])
        layouts: dict[tasks.Layout, str] = {"same": "same position, 1 layer", "consecutive": "consecutive, 2 layers"}
        for layout, name in layouts.items():
            model, tokens = self.model(layout), tasks.dictionary_tokens(keys, values, keys, self.symbols, layout)
            parts = pieces(np.arange(len(keys)), pairs * self.symbols)
            errors = [(len(at), measures.one_hot_error(model.predict(tokens[at], pairs), values[at])) for at in parts]
            yield worst(f"Lookup, {name} of width {model.width}", sizes, errors, self.tolerance)
        if hardest.temperature > 0:
            for side, factor in (("right 1% above", 1.01), ("wrong 1% below", 0.99)):
                model = dictionary_transformer(*size, temperature=factor * hardest.temperature)
                wrong = float(model.predict(hardest.tokens, last=1).argmax() != 0)
                claim = f"Lookup is {side} temperature {hardest.temperature:.4g}"
                yield Result(claim, sizes, 1, wrong, 0.5, breaks=factor < 1)

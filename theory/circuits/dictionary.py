"""Dictionary lookup (Strobl, Angluin and Frank): one layer if a pair shares a position, two if it does not."""

from collections.abc import Sequence

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.models.transformer import Architecture, Layer, Transformer
from dynamics.models.transformer.tasks import Layout
from theory.circuits import blueprint, fourier
from theory.circuits.accuracy import TOLERANCE, Accuracy
from theory.circuits.blueprint import route


def dictionary_transformer(
    symbols: int,
    pairs: int,
    frequencies: int | Sequence[int] = 1,
    layout: Layout = "same",
    tolerance: float = TOLERANCE,
    *,
    queries: int = 1,
    temperature: float | None = None,
) -> Transformer:
    """A transformer that outputs, one-hot at each query, the value of that key. See `tasks.dictionary_tokens`.

    Keys must be distinct, and each query must be one of them. Rows at the pairs' positions mean nothing.

    Args:
        symbols: N; keys and values lie in 0..N-1.
        pairs: n. The same-position model also takes fewer; the consecutive one takes exactly n.
        frequencies: F, or the frequencies themselves.
        layout: "same" takes one layer of width 4F, "consecutive" two of width 6F+3.
        tolerance: the largest error in any output.
        queries: the most queries after the dictionary.
        temperature: the factor on the lookup's scores. Giving one voids the tolerance, and leaves the read-out
            without its threshold, so that the argmax is still the nearest symbol.
    """
    chosen = fourier.choose_frequencies(symbols, frequencies)
    symbols, count = int(symbols), len(chosen)
    pairs, queries = checks.integer("pairs", pairs, 1, symbols), checks.integer("queries", queries, 1, 2**14)
    same = checks.choice("layout", layout, Layout) == "same"
    accuracy, margin = Accuracy(tolerance), fourier.margin(symbols, chosen)
    length = (pairs if same else 2 * pairs) + queries - 1
    if temperature is None:
        accuracy.require(4 * count / margin, f"{symbols:,} symbols with {count} frequencies", "add a frequency")
        sharpness = accuracy.lead(2 * count / margin * length) / min(margin, count)
    else:
        sharpness = checks.real("temperature", temperature, above=0, below=1e100)

    points = blueprint.circle(symbols, chosen)
    if same:
        architecture, weights, answer = _one_layer(points, length, sharpness)
    else:
        fetch = accuracy.lead(count * sharpness * length)
        architecture, weights, answer = _two_layers(points, pairs, length, sharpness, fetch)
    weights["readout.weight"][answer] = points.T / margin
    weights["readout.bias"][:] = 1 - count / margin if temperature is None else count / margin
    return Transformer(architecture, weights)


def _one_layer(points: Floats, length: int, sharpness: float) -> tuple[Architecture, dict[str, Floats], slice]:
    """A query stands where values do, and its empty key half receives the answer."""
    symbols, size = points.shape
    key, value = blueprint.blocks(key=size, value=size)
    architecture = Architecture(symbols + 1, symbols, 2 * size, length, (Layer(),), "none", "relu", fields=2)
    weights = blueprint.zeros(architecture)
    weights["embedding"][:symbols] = points
    route(weights["0.query"][0], value, key, sharpness)
    route(weights["0.key"][0], key, key)
    route(weights["0.value"][0], value, key)
    return architecture, weights, key


def _two_layers(
    points: Floats, pairs: int, length: int, sharpness: float, fetch: float
) -> tuple[Architecture, dict[str, Floats], slice]:
    """Layer 1 brings each key to its value's position, by positions on a circle. Layer 2 looks among the values."""
    symbols, size = points.shape
    token, previous, answer, place, role = blueprint.blocks(token=size, previous=size, answer=size, place=2, role=1)
    architecture = Architecture(symbols, symbols, role.stop, length, (Layer(), Layer()), "absolute", "relu")
    weights, places = blueprint.zeros(architecture), blueprint.circle(length + 2)
    weights["embedding"][:, token] = points
    weights["position"][:, place] = places[:-1]
    weights["position"][:, role] = -1
    weights["position"][1 : 2 * pairs : 2, role] = 0  # the values; a query's own -1 makes its side of the penalty

    cosine, sine = places[1]
    step_back = np.array([[cosine, -sine], [sine, cosine]])
    weights["0.query"][0, place, place] = step_back * fetch / fourier.margin(length + 2, [1])
    route(weights["0.key"][0], place, place)
    route(weights["0.value"][0], token, previous)

    route(weights["1.query"][0], token, previous, sharpness)
    route(weights["1.key"][0], previous, previous)
    route(weights["1.query"][0], role, role, -sharpness * size)
    route(weights["1.key"][0], role, role)
    route(weights["1.value"][0], token, answer)
    return architecture, weights, answer

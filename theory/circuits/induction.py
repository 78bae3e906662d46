"""The induction-heads task (arXiv 2408.14332) in two layers of constant width."""

import numpy as np

from dynamics._support import checks
from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer
from theory.circuits import blueprint, fourier
from theory.circuits.accuracy import TOLERANCE, Accuracy
from theory.circuits.blueprint import route


def induction_transformer(states: int, length: int, tolerance: float = TOLERANCE) -> Transformer:
    """A transformer of width 9 that outputs, one-hot, the token after the latest earlier occurrence of x_n.

    The last of its S+1 columns is ⊥, for a token that is new. Symbols are points cs(t) on the unit circle. Layer 1
    fetches the previous token. Layer 2 prefers first a key whose previous token equals the query's, then a recent
    one. Position 0 matches every query and carries ⊥, so it wins only when nothing else matches.
    """
    states = checks.integer("states", states, 2, 2**16)
    length = checks.integer("length", length, 1, blueprint.MAX_LENGTH)
    accuracy, gap = Accuracy(tolerance), fourier.margin(states, [1])
    recency = accuracy.lead(4 / gap)  # the read-out magnifies a leak by 2/gap
    sharpness = recency * (length + 2) / gap
    subject = f"{states:,} symbols on a circle at length {length:,}"
    accuracy.require(4 / gap, subject, "use fewer symbols")
    Accuracy(0.5).require(8 * sharpness, subject, "use fewer symbols or a shorter length")

    token, one, previous, first, fetched, new = blueprint.blocks(token=2, one=1, previous=2, first=1, fetched=2, new=1)
    layers = (Layer(mlp=(Sublayer(norm="none"),)), Layer())
    architecture = Architecture(states, states + 1, new.stop, length, layers, readout="relu")
    weights, points = blueprint.zeros(architecture), blueprint.circle(states)
    weights["embedding"][:, token], weights["embedding"][:, one] = points, 1

    route(weights["0.query"][0], one, one)
    weights["0.lag_key"][0, 1, one] = accuracy.lead(sharpness * length)
    route(weights["0.value"][0], token, previous)
    weights["0.lag_value"][0, 0, first] = 1  # only position 0 has no lag 1, and attends to itself

    # At position 0 this adds 1 - previous, which leaves (1, 1) for the key to cancel. Elsewhere it adds nothing.
    route(weights["0.mlp0.weight"], previous, previous, -1)
    weights["0.mlp0.weight"][first, previous], weights["0.mlp0.bias"][previous] = 3, -2

    query, key = weights["1.query"][0], weights["1.key"][0]
    route(query, token, previous, sharpness)
    route(query, one, first, sharpness)
    route(key, previous, previous)
    route(key, first, first)
    key[first, previous] = -1
    route(query, one, one)
    weights["1.lag_key"][0, :, one.start] = -recency * np.arange(length + 1)
    route(weights["1.value"][0], token, fetched)
    route(weights["1.value"][0], first, new)

    readout = weights["readout.weight"]
    readout[fetched, :states], weights["readout.bias"][:states] = points.T / gap, 1 - 1 / gap
    readout[new, :states], readout[new, states] = -2, 1
    return Transformer(architecture, weights)

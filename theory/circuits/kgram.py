"""Theorems 1 to 3 of arXiv 2508.07208: transformers of width 6S+3 that compute the conditional k-gram.

With Z = Σ_{i<k} 3^i, let u_n = Σ_{i<k} 3^i e_{x_{n-i}} / Z and v_n = u_{n-1}. The early layers put both in the
stream. The last one attends by κ·cos(u_n, v_i), which is largest exactly where the contexts match, and copies x_i.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.models.transformer import Architecture, Layer, Sublayer, Transformer
from theory.circuits import blueprint
from theory.circuits.accuracy import TOLERANCE, Accuracy
from theory.circuits.blueprint import route

CONSTRUCTIONS: dict[str, dict[str, Any]] = {
    "Theorem 1": {"heads": (1, 1, 1)},
    "Theorem 2": {"heads": (2, 1)},
    "Theorem 3": {"heads": (1, 1)},
    "Theorem 3, query-key norm": {"heads": (1, 1), "norm": "query-key"},
}
"""The arguments of `kgram_transformer` for each published result."""
MAX_STATES = 256

NormPlace = Literal["mlp", "query-key"]
Part = Literal["relu", "norm"]

_HEADS = ((1, 1), (2, 1), (1, 1, 1))
_SHORT = 1 - math.sqrt(0.5)
"""A key whose window is short carries a flag of 1 beside v, which lowers its cosine by at least this."""


class _Stream(NamedTuple):
    token: slice
    v: slice
    extra: slice
    """u from attention (Theorems 1 and 2), or e_{x_{n-k}} (Theorem 3)."""
    query: slice
    key: slice
    short: slice
    copied: slice


def cosine_gap(order: int) -> float:
    """A lower bound on 1 - cos between different contexts, for every S. It tends to the true 2·9^-k.

    The difference of two contexts has entries of at least 1/Z with each sign, and a non-negative direction can
    cancel only one sign's. So the sine of their angle is at least 1/Z.
    """
    sine = 2 / (3 ** checks.integer("order", order, 1, 100) - 1)
    return min(sine**2 / (1 + math.sqrt(1 - sine**2)), _SHORT)


def kgram_temperature(order: int, length: int, tolerance: float = TOLERANCE) -> float:
    """κ = log(10(T+1)/tolerance)/gap: even T near misses beside one match then take a tenth of the tolerance."""
    return Accuracy(tolerance).lead(checks.integer("length", length, 1) + 1) / cosine_gap(order)


def kgram_transformer(
    states: int,
    order: int,
    length: int,
    heads: Sequence[int] = (1, 1),
    tolerance: float = TOLERANCE,
    *,
    norm: NormPlace = "mlp",
    temperature: float | None = None,
    without: Part | None = None,
) -> Transformer:
    """A transformer whose row n is the conditional k-gram after x_0..x_n, within `tolerance`.

    Where the last k tokens have not occurred before, the k-gram is undefined. The row is then still a probability
    vector: a mixture of the tokens that followed the most similar contexts.

    Args:
        states: S.
        order: k.
        length: T; the model reads up to T+1 tokens.
        heads: the heads in each layer: (1, 1) is Theorem 3, (2, 1) Theorem 2 and (1, 1, 1) Theorem 1.
        tolerance: the largest error in any output. Sizes at which float64 cannot keep it are refused.
        norm: where u and v are normalised: in the MLP, or on the last layer's queries and keys.
        temperature: a κ of your own, which voids the tolerance.
        without: leave out Theorem 3's ReLU or its norms, and refit the rest so that k = 1 still works.
    """
    states = checks.integer("states", states, 2, MAX_STATES)
    order = checks.integer("order", order, 1, 100)
    length = checks.integer("length", length, order, blueprint.MAX_LENGTH)
    checks.choice("norm", norm, NormPlace)
    if np.ndim(heads) != 1 or tuple(heads) not in _HEADS:
        raise ValueError(f"heads is {heads!r}; choose one of {', '.join(map(str, _HEADS))}.")
    heads = tuple(heads)
    if without is not None:
        checks.choice("without", without, Part)
        if (heads, norm) != ((1, 1), "mlp"):
            raise ValueError("without applies to Theorem 3 alone; leave heads and norm at their defaults.")
    accuracy = Accuracy(tolerance)
    if temperature is None:
        kappa = kgram_temperature(order, length, tolerance)
        subject = f"contexts of order {order}, whose cosines differ by {cosine_gap(order):.1e}"
        accuracy.require(kappa, subject, "lower the order")  # rounding moves an output by up to κ·2^-52
    else:
        kappa = checks.real("temperature", temperature, above=0, below=1e100)

    architecture = _architecture(states, length, heads, norm, without)
    builder = _Builder(architecture, order)
    builder.gather(heads, floor=accuracy.lead(kappa * (length + 1)))
    builder.match(kappa, builder.recover_u() if heads == (1, 1) else builder.reader(builder.stream.extra))
    return Transformer(architecture, builder.weights)


def _architecture(states: int, length: int, heads: tuple[int, ...], norm: str, without: str | None) -> Architecture:
    normed: Literal["none", "output"] = "none" if without == "norm" else "output"
    mlp = [Sublayer(without != "relu", normed)] if heads == (1, 1) else []
    if norm == "mlp":
        mlp += [Sublayer(without != "relu", normed)] * 2
    elif heads == (1, 1):
        mlp.append(Sublayer(relu=False, norm="none"))
    last = Layer(norm="query-key" if norm == "query-key" else "none")
    layers = (*(Layer(count) for count in heads[:-2]), Layer(heads[-2], tuple(mlp)), last)
    return Architecture(states, states, 6 * states + 3, length, layers, readout="relu", norm_eps=1e-30)


class _Builder:
    """Fills in the weights, stage by stage."""

    def __init__(self, architecture: Architecture, order: int) -> None:
        states = architecture.vocabulary
        self.architecture, self.order, self.states, self.width = architecture, order, states, architecture.width
        self.stream = _Stream(
            *blueprint.blocks(token=states, v=states, extra=states, query=states, key=states, short=1, copied=states)
        )
        self.weights = blueprint.zeros(architecture)
        self.weights["embedding"][:, self.stream.token] = np.eye(states)
        self.weights["readout.weight"][self.stream.copied] = np.eye(states)
        self.last = len(architecture.layers) - 1
        self.mlp = architecture.layers[-2].mlp
        self.total = (3**order - 1) / 2
        self.heaviest = 3 ** (order - 1) / self.total

    def reader(self, block: slice) -> Floats:
        """The matrix that picks `block` out of the stream."""
        return np.eye(self.width)[:, block]

    def gather(self, heads: tuple[int, ...], floor: float) -> None:
        """Attention by lag alone: v, the flag of a short window, and u if there is a head for it."""
        stream = self.stream
        self._window(0, 0, 1, stream.v, floor)
        flag = self.weights["0.lag_value"][0, :, stream.short.start]
        flag[:] = 1
        flag[self.order] -= 1 / self.heaviest  # so the mean is 0 on a full window, and 1 when lag k is missing
        if heads != (1, 1):
            layer, head = (0, 1) if heads == (2, 1) else (1, 0)
            self._window(layer, head, 0, stream.extra, floor)

    def recover_u(self) -> Floats:
        """Theorem 3's step: isolate e_{x_{n-k}} from v_n. Returns the matrix that then reads u_n off the stream."""
        stream, sublayer = self.stream, self.mlp[0]
        threshold = 0.5 if sublayer.relu else 0.0  # lag k holds over 2/3 of the weight, the others under 1/3
        self.weights["0.mlp0.bias"][stream.extra] = -threshold
        route(self.weights["0.mlp0.weight"], stream.v, stream.extra)
        if sublayer.norm == "none":
            for name in ("weight", "bias"):
                self.weights[f"0.mlp0.{name}"] /= self.heaviest - threshold
        else:  # undoes the centring and scaling of a one-hot vector
            self.weights["0.mlp0.gain"][stream.extra] = math.sqrt(self.width - 1) / self.width
            self.weights["0.mlp0.shift"][stream.extra] = 1 / self.width
        token, v, oldest = map(self.reader, (stream.token, stream.v, stream.extra))
        return token / self.total + 3 * v - 3 * self.heaviest * oldest

    def match(self, kappa: float, u: Floats) -> None:
        """The induction head: score κ·cos((u_n, 0), (v_i, flag_i)), and copy x_i."""
        stream, weights, last = self.stream, self.weights, self.last
        flagged = np.hstack([self.reader(stream.v), self.reader(stream.short)])
        route(weights[f"{last}.value"][0], stream.token, stream.copied)
        if self.architecture.layers[last].norm == "query-key":
            if self.mlp:
                weights["0.mlp1.weight"][:, stream.query] = u
                u = self.reader(stream.query)
            for name, source, gain in (("query", u, kappa / self.width), ("key", flagged, 1.0)):
                weights[f"{last}.{name}"][0] = self._mirrored(source, stream.key)
                weights[f"{last}.{name}.gain"][:] = gain
            return
        self._normalise(len(self.mlp) - 2, u, stream.query)
        self._normalise(len(self.mlp) - 1, flagged, stream.key)
        route(weights[f"{last}.query"][0], stream.query, stream.key, kappa)
        route(weights[f"{last}.key"][0], stream.key, stream.key)

    def _window(self, layer: int, head: int, first: int, target: slice, floor: float) -> None:
        """A head that averages the tokens at k lags from `first` on, each with three times the last one's weight."""
        self.weights[f"{layer}.query"][head, self.stream.token, 0] = 1  # the one-hot token sums to a constant query
        scores = self.weights[f"{layer}.lag_key"][head, :, 0]
        scores[:] = -floor
        scores[first : first + self.order] = math.log(3) * np.arange(self.order)
        route(self.weights[f"{layer}.value"][head], self.stream.token, target)

    def _mirrored(self, source: Floats, target: slice) -> Floats:
        """The map to y = x @ source from `target` on, and to -y in the first coordinates.

        The result has mean 0, so a layer norm of it is y/‖y‖ times √(d/2): a true cosine, not a centred one.
        """
        matrix, size = np.zeros((self.width, self.width)), source.shape[1]
        matrix[:, target.start : target.start + size] = source
        matrix[:, :size] = -source
        return matrix

    def _normalise(self, step: int, source: Floats, target: slice) -> None:
        """An MLP step that writes the first S entries of y/‖y‖ to `target`, where y = x @ source."""
        name = f"{self.last - 1}.mlp{step}"
        if self.mlp[step].norm == "none":
            self.weights[f"{name}.weight"][:, target] = source[:, : self.states]
            self.weights[f"{name}.weight"][self.stream.short, target] -= source.shape[1] > self.states
            return
        self.weights[f"{name}.weight"] = self._mirrored(source, target)
        self.weights[f"{name}.bias"][:] = 1  # lifts -y past the ReLU; the norm's centring takes it off again
        self.weights[f"{name}.gain"][target] = math.sqrt(2 / self.width)

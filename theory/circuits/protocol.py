"""The lower bounds as a program: any one-layer transformer gives a one-way protocol for INDEX.

Alice has r bits and Bob an index. They lay out an input whose last output should be Alice's bit at that index, she
holding the odd positions and he the others. For each head she sends the log of her positions' attention mass and
their weighted mean value, as p-bit numbers: h(d+1)p bits. INDEX needs r, so a smaller model must err.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.models.transformer import Transformer

Task = Literal["induction", "dictionary"]

MAX_BITS = 2048
_MARK = 2
"""The induction task's third symbol, written ?."""


class Reply(NamedTuple):
    """Bob's result.

    Attributes:
        output: the model's last output row, as he computes it.
        bound: how far each entry can be from the model's own, given the message's rounding. It is rigorous up to
            the attention's output, and first-order through the MLP and the read-out.
    """

    output: Floats
    bound: Floats

    @property
    def answer(self) -> int:
        """His answer to INDEX: the likelier of the symbols 0 and 1."""
        return int(self.output[:2].argmax())


@dataclass(frozen=True)
class Counterexample:
    """Two inputs that Bob cannot tell apart.

    Attributes:
        message: what Alice sends for both.
        index: a place where her two inputs differ.
        tokens: the model's two inputs, (2, 2r+1).
        right: their two right answers, which differ.
        answer: Bob's one answer to both.
    """

    message: str
    index: int
    tokens: Integers
    right: tuple[int, int]
    answer: int


@dataclass(frozen=True)
class IndexProtocol:
    """What both players know.

    Attributes:
        model: any one-layer transformer that reads 2r+1 tokens.
        bits: r, the size of Alice's input.
        precision: p, the bits in each number that she sends.
        task: "induction" lays out e_1 f_1 ... e_r f_r ?, where Bob's e_i is ? at his index and 0 elsewhere.
            In "dictionary" he writes r distinct keys, with the queried key 0 at his index, and her bits are the values.
    """

    model: Transformer
    bits: int
    precision: int = 16
    task: Task = "induction"

    def __post_init__(self) -> None:
        checks.whole_fields(self, bits=(1, MAX_BITS), precision=(1, 52))
        arch = self.model.architecture
        symbols = 3 if checks.choice("task", self.task, Task) == "induction" else self.bits
        if len(arch.layers) != 1 or arch.fields != 1:
            raise ValueError("The protocol needs a model with one layer and one symbol at each position.")
        if self.model.fraction_bits is not None:
            raise ValueError("The protocol does its own rounding; give the model with its activations unrounded.")
        if arch.vocabulary < max(symbols, 2) or arch.outputs < 2 or arch.length < 2 * self.bits:
            raise ValueError(
                f"INDEX on {self.bits} bits needs a model with {max(symbols, 2)} symbols, 2 outputs and length "
                f"{2 * self.bits}; give a larger model or fewer bits."
            )

    @property
    def message_bits(self) -> int:
        """h(d+1)p."""
        return self.model.architecture.layers[0].heads * (self.model.width + 1) * self.precision

    def tokens(self, data: ArrayLike, index: int) -> Integers:
        """The whole input, which neither player sees, for Alice's bits `data`, (..., r), and Bob's `index`."""
        values = checks.tokens(data, 2)
        if values.shape[-1] != self.bits:
            raise ValueError(f"data has {values.shape[-1]} bits; give {self.bits}.")
        index = checks.integer("index", index, 0, self.bits - 1)
        tokens = np.zeros((*values.shape[:-1], 2 * self.bits + 1), dtype=np.intp)
        tokens[..., 1::2] = values
        if self.task == "induction":
            tokens[..., [2 * index, -1]] = _MARK
        else:
            tokens[..., :-1:2] = (np.arange(self.bits) - index) % self.bits
        return tokens

    def alice(self, data: ArrayLike) -> str:
        """Her message, a string of `message_bits` characters 0 and 1, from her bits alone."""
        if np.ndim(data) != 1:
            raise ValueError(f"data has shape {np.shape(data)}; give one row of {self.bits} bits.")
        return "".join(f"{code:0{self.precision}b}" for code in self._codes(np.asarray(data)[None]).ravel().tolist())

    def bob(self, message: str, index: int) -> Reply:
        """His reply, from her message and his index alone."""
        if not isinstance(message, str) or len(message) != self.message_bits or set(message) - {"0", "1"}:
            raise ValueError(f"The message must be a string of {self.message_bits} characters, each 0 or 1.")
        low, step = self._grid
        codes = [int(message[at : at + self.precision], 2) for at in range(0, len(message), self.precision)]
        hers = low + step * (np.reshape(codes, low.shape) + 0.5)
        tokens = self.tokens(np.zeros((1, self.bits)), index)  # her positions are placeholders, and masked
        his = self._summaries(tokens, ~self._hers)[0]
        share = (1 + np.tanh((hers[:, :1] - his[:, :1]) / 2)) / 2
        difference = hers[:, 1:] - his[:, 1:]
        stages = self.model.stages()
        stream = stages.embed(tokens)[0, -1] + (his[:, 1:] + share * difference).sum(0)
        # A number is off by half a step at most, and the share is a logistic function, whose slope is at most 1/4.
        slack = np.diag((step[:, 1:] / 2 + abs(difference) * np.minimum(step[:, :1] / 8, 1)).sum(0))
        outputs = stages.output(stages.logits(stages.mlp(0, np.vstack([stream, stream + slack, stream - slack]))))
        return Reply(outputs[0], abs(outputs[1:] - outputs[0]).reshape(2, len(slack), -1).max(0).sum(0))

    def counterexample(self, seed: int = 0, tries: int = 2**16) -> Counterexample | None:
        """Two of Alice's inputs with one message, or None if none shows in `tries` inputs.

        One must exist if `message_bits < bits`. All 2^r inputs are tried if `tries` allows, else random ones.
        """
        tries, rng = checks.integer("tries", tries, 2, 2**24), np.random.default_rng(checks.integer("seed", seed, 0))
        total, size = min(tries, 2**self.bits), max(2**13 // self.bits, 1)
        seen: dict[bytes, bytes] = {}
        for low in range(0, total, size):
            numbers = np.arange(low, min(low + size, total))[:, None]
            if total == 2**self.bits:
                inputs = (numbers >> np.arange(self.bits) & 1).astype(np.uint8)
            else:
                inputs = rng.integers(2, size=(len(numbers), self.bits), dtype=np.uint8)
            for data, codes in zip(inputs, self._codes(inputs), strict=True):
                other = np.frombuffer(seen.setdefault(codes.tobytes(), data.tobytes()), np.uint8)
                if (other != data).any():
                    index, message = int((other != data).argmax()), self.alice(data)
                    right, answer = (int(other[index]), int(data[index])), self.bob(message, index).answer
                    return Counterexample(message, index, self.tokens([other, data], index), right, answer)
        return None

    @property
    def _hers(self) -> NDArray[np.bool_]:
        return np.arange(2 * self.bits + 1) % 2 == 1

    def _summaries(self, tokens: Integers, visible: NDArray[np.bool_]) -> Floats:
        """(log mass, mean value) over the visible keys, for the last query: shape (sequences, heads, 1 + d)."""
        stages = self.model.stages()
        heads = stages.attend(0, stages.embed(tokens), 1, tokens, visible[..., None, :])
        return np.concatenate([np.concatenate([head.log_mass, head.output], -1) for head in heads], 1)

    def _codes(self, data: Integers) -> NDArray[np.int64]:
        low, step = self._grid
        exact = self._summaries(self.tokens(data, 0), self._hers)  # Bob's positions are placeholders, and masked
        return np.clip((exact - low) // np.where(step > 0, step, 1), 0, 2**self.precision - 1).astype(np.int64)

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """The fixed-point format, lowest value and step: public, as it spans what any input of hers can give."""
        singly = np.eye(2 * self.bits + 1, dtype=bool)[self._hers]
        each = np.array([self._summaries(self.tokens(np.full((1, self.bits), bit), 0), singly) for bit in (0, 1)])
        least, most = each.min(0), each.max(0)
        low, high = least.min(0), most.max(0)
        low[:, 0], high[:, 0] = np.logaddexp.reduce(least[..., 0]), np.logaddexp.reduce(most[..., 0])
        return low, (high - low) / 2**self.precision

"""The shape of a transformer: everything about it but the values of its weights."""

import math
from dataclasses import dataclass
from typing import Literal

from dynamics._support import checks

MAX_PARAMETERS = 10**8

SublayerNorm = Literal["output", "input", "none"]
LayerNorm = Literal["input", "query-key", "none"]
Positions = Literal["relative", "absolute", "none"]
Readout = Literal["relu", "softmax"]


@dataclass(frozen=True)
class Sublayer:
    """One residual step of an MLP. The default is the paper's, x ← x + Norm(ReLU(xW + b)).

    Attributes:
        relu: whether the ReLU is there.
        norm: the layer norm's place: on the step's output, on its input, or nowhere.
        hidden: if positive, W has this many columns and a second matrix maps back to the width.
            With `norm="input"` that is the usual pre-norm block.
    """

    relu: bool = True
    norm: SublayerNorm = "output"
    hidden: int = 0

    def __post_init__(self) -> None:
        checks.choice("norm", self.norm, SublayerNorm)
        checks.whole_fields(self, hidden=(0, math.inf))


@dataclass(frozen=True)
class Layer:
    """Causal softmax attention, then an MLP. Every head has the full width, and the heads' outputs add.

    Attributes:
        heads: the number of heads.
        mlp: the MLP's steps; empty for none.
        norm: a layer norm on the attention's input, on its queries and keys, or nowhere.
    """

    heads: int = 1
    mlp: tuple[Sublayer, ...] = ()
    norm: LayerNorm = "none"

    def __post_init__(self) -> None:
        checks.choice("norm", self.norm, LayerNorm)
        checks.whole_fields(self, heads=(1, 1024))
        object.__setattr__(self, "mlp", tuple(self.mlp))


@dataclass(frozen=True)
class Architecture:
    """Definition 3, with its open choices as settings.

    Attributes:
        vocabulary: the number of input symbols.
        outputs: the number of output columns.
        width: d, the size of the residual stream.
        length: T; the model reads up to T+1 positions.
        layers: the layers, first to last.
        positions: a vector for each lag added to keys and values, a vector for each position added to the
            embedding, or neither.
        readout: what follows the last linear map. The paper's is ReLU; a log loss needs the softmax.
        final_norm: whether a layer norm precedes the read-out.
        fields: symbols at each position. Their embeddings, of size width/fields, stand side by side.
        norm_eps: the ε that layer norms add to the variance.
    """

    vocabulary: int
    outputs: int
    width: int
    length: int
    layers: tuple[Layer, ...]
    positions: Positions = "relative"
    readout: Readout = "softmax"
    final_norm: bool = False
    fields: int = 1
    norm_eps: float = 1e-5

    def __post_init__(self) -> None:
        sizes = "vocabulary", "outputs", "width", "length", "fields"
        checks.whole_fields(self, **dict.fromkeys(sizes, (1, math.inf)))
        object.__setattr__(self, "layers", tuple(self.layers))
        checks.choice("positions", self.positions, Positions)
        checks.choice("readout", self.readout, Readout)
        checks.real("norm_eps", self.norm_eps, above=0)
        if not self.layers or not all(isinstance(layer, Layer) for layer in self.layers):
            raise ValueError(f"layers is {self.layers!r}; give at least one Layer.")
        if self.width % self.fields:
            raise ValueError(f"width is {self.width}; give a multiple of the {self.fields} symbols at a position.")
        if self.parameters > MAX_PARAMETERS:
            raise ValueError(
                f"The model would have {self.parameters:,} parameters, above the limit of {MAX_PARAMETERS:,}; "
                "lower its width, length or number of symbols."
            )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of every weight. Vectors are rows: a matrix acts as x @ W."""
        d, rows = self.width, self.length + 1
        shapes: dict[str, tuple[int, ...]] = {"embedding": (self.vocabulary, d // self.fields)}

        def norm(prefix: str) -> None:
            shapes.update({f"{prefix}.gain": (d,), f"{prefix}.shift": (d,)})

        if self.positions == "absolute":
            shapes["position"] = (rows, d)
        for index, layer in enumerate(self.layers):
            for place in {"input": ["input"], "query-key": ["query", "key"], "none": []}[layer.norm]:
                norm(f"{index}.{place}")
            shapes |= {f"{index}.{name}": (layer.heads, d, d) for name in ("query", "key", "value")}
            if self.positions == "relative":
                shapes |= {f"{index}.{name}": (layer.heads, rows, d) for name in ("lag_key", "lag_value")}
            for step, sublayer in enumerate(layer.mlp):
                prefix, inner = f"{index}.mlp{step}", sublayer.hidden or d
                shapes |= {f"{prefix}.weight": (d, inner), f"{prefix}.bias": (inner,)}
                if sublayer.hidden:
                    shapes[f"{prefix}.back"] = (inner, d)
                if sublayer.norm != "none":
                    norm(prefix)
        if self.final_norm:
            norm("readout")
        return shapes | {"readout.weight": (d, self.outputs), "readout.bias": (self.outputs,)}

    @property
    def parameters(self) -> int:
        """The number of stored weights, zeros included."""
        return sum(math.prod(shape) for shape in self.shapes.values())

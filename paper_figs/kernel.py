"""A finite prior's kernel, or the weighted mean of its kernels, with the user's names for the tokens."""

import itertools
import math

import numpy as np
from matplotlib import font_manager
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from paper_figs import Data, style

_MOST_TICKS, _LONGEST, _MOST_PRINTED = 128, 18, 9
_PITCH = 0.095
"""Inches for each label."""


def _shown(label: str) -> str:
    """`label` with a blank made visible, and a code point for each character that the font lacks."""
    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    text = "".join(c if glyphs.get_char_index(ord(c)) else ascii(c)[1:-1] for c in label)
    text = text if text.strip() else "␣"
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 7]}…{text[-6:]}"


def draw(data: Data) -> Figure:
    kernels = data["prior_kernels"]
    mean = np.average(kernels, axis=0, weights=data.get("prior_weights"))
    contexts, states = mean.shape
    tokens = [_shown(str(label)) for label in data.get("prior_labels", range(states))]
    order, longest = round(math.log(contexts, states)), max(map(len, tokens))
    rows, columns = (range(0, size, math.ceil(size / _MOST_TICKS)) for size in mean.shape)
    names = [" ".join(context) for context in itertools.product(tokens, repeat=order)]
    upright = longest * states <= 28 or longest == 1
    width = max(_PITCH * len(columns), 2.0) + 1.2 + 0.06 * longest * order
    height = max(_PITCH * len(rows), 2.0) + 0.7 + (0 if upright else 0.06 * longest)
    figure, axes = style.canvas(width=width, height=height)
    image = axes.imshow(mean, norm=PowerNorm(0.5, 0, mean.max()), aspect="auto", interpolation="none")
    text = {"parse_math": False, "fontsize": 7 if max(contexts, states) <= 20 else 6}
    axes.set_xticks(columns, [tokens[index] for index in columns], rotation=0 if upright else 90, **text)
    axes.set_yticks(rows, [names[index] for index in rows], **text)
    axes.set(xlabel="next token", ylabel="token" if order == 1 else "context, oldest token first")
    axes.set_title("The kernel" if len(kernels) == 1 else f"The mean of {len(kernels):,} kernels")
    if contexts <= _MOST_PRINTED:
        for (row, column), value in np.ndenumerate(mean):
            colour = "black" if image.norm(value) > 0.6 else "white"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=min(8, 48 / states))
    figure.colorbar(image, label="probability", aspect=10 * height)
    return figure

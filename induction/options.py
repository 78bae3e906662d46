"""Options that several commands share, spelt once."""

from typing import Annotated

from typer import Option

States = Annotated[int | None, Option(help="Number of tokens, S.", show_default="3, or the kernels'")]
Order = Annotated[int | None, Option(help="Markov order, k.", show_default="1, or the kernels'")]
Seed = Annotated[int, Option(min=0, help="Seed of every random draw.")]

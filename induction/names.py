"""Names that users type."""

import difflib
from collections.abc import Collection
from typing import Any


def known(what: str, word: Any, valid: Collection[str]) -> str:
    """`word` with `_` for `-`. If that is not among `valid`, it is refused with the nearest name that is."""
    if not isinstance(word, str) or word.replace("-", "_") not in valid:
        nearest = difflib.get_close_matches(str(word).lower(), valid, 1, cutoff=0)[0]
        raise ValueError(f"Unknown {what} {word!r}; the nearest is {nearest!r}. Choose from {', '.join(valid)}.")
    return word.replace("-", "_")

"""The spellings of a whole number, on the command line and in sweep files: 10000, 10_000, 1e4, 2^20 and 2**20."""

import re
from decimal import Decimal
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_POWER = re.compile(r"\s*(\d{1,9})\s*(?:\^|\*\*)\s*(\d{1,2})\s*")
_DECIMAL = re.compile(r"\s*[+-]?\d+(?:_\d+)*(?:\.\d*)?(?:[eE]\+?\d{1,2})?\s*")


def expanded(value: Any) -> Any:
    """The int that `value` spells. Anything else is returned as it is, for the option's own check."""
    if not isinstance(value, str):
        return value
    if power := _POWER.fullmatch(value):
        return int(power[1]) ** int(power[2])
    if _DECIMAL.fullmatch(value) and (number := Decimal(value.strip())) == int(number):
        return int(number)
    return value


def takes_one(annotation: Any) -> bool:
    """Whether an option with this annotation takes a number. A float counts too, as `length` is one."""
    inner = get_args(annotation) if get_origin(annotation) in (Annotated, Union, UnionType) else ()
    return annotation in (int, float) or any(map(takes_one, inner))

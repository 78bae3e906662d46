"""Nested values as named arrays, which `.npz` holds with no pickle."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def pack(value: Any, name: str = "packed") -> Arrays:
    """Arrays, numbers, strings and None, in any nest of lists, tuples and dicts. The nest is the JSON text `name`."""
    arrays: Arrays = {}

    def outline(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {"dict": [[outline(key), outline(item)] for key, item in part.items()]}
        if isinstance(part, list | tuple):
            return {"list" if isinstance(part, list) else "tuple": [outline(item) for item in part]}
        if hasattr(part, "dtype"):
            arrays[key := f"{name}_{len(arrays)}"] = np.asarray(part)
            return {"array": key}
        return part

    text = np.array(json.dumps(outline(value)))
    return {**arrays, name: text}


def unpack(arrays: Mapping[str, np.ndarray], name: str = "packed") -> Any:
    """The value that `pack` made `arrays` of. A named tuple comes back as a plain one."""
    kinds: dict[str, Any] = {"dict": dict, "list": list, "tuple": tuple, "array": lambda key: arrays[key][()]}

    def filled(part: dict[str, Any]) -> Any:
        ((kind, content),) = part.items()
        return kinds[kind](content)

    return json.loads(str(arrays[name]), object_hook=filled)

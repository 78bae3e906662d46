"""The decorator for compiled loops."""

from collections.abc import Callable
from typing import Any

import numba

compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(cache=True, nogil=True, error_model="numpy")
"""Compiles once for all shapes and parameter values, and keeps the machine code on disk."""

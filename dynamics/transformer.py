"""The public name of `dynamics.models.transformer`: the full transformer, its tasks and its training step."""

from dynamics.models.transformer import __all__, __dir__, __getattr__  # type: ignore[attr-defined]  # noqa: F401

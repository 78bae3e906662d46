"""The full transformer (Definition 3 of arXiv 2508.07208), the data for its tasks, and its training step.

The export list is `__init__.pyi`. Only the training step and `Transformer.function` load JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

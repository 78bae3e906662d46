"""Models: one file each, with a pure JAX function, its start and its schedule.

The export list is `__init__.pyi`. Names load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

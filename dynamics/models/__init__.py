"""Models: one file each, with a pure JAX function, its start and its schedule."""

"""Grids of runs: reading the file, running the cells here or on a cluster, and the table of results."""

"""Running things: the command line, stored runs, sweeps, training jobs and benchmarks."""

from induction.store import Record, load

__all__ = ["Record", "load"]

"""Running things: the command line, stored runs, sweeps, training jobs and benchmarks."""

from induction.kernel_files import read_kernels
from induction.store import Record, load

__all__ = ["Record", "load", "read_kernels"]

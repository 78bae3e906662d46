"""Running things: the command line, stored runs, sweeps, training jobs and benchmarks."""

from induction.checkpoints import Checkpoints
from induction.kernel_files import read_kernels
from induction.runs import load, save
from induction.store import Record

__all__ = ["Checkpoints", "Record", "load", "read_kernels", "save"]

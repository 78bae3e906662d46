"""Running cells in local processes or on a Dask cluster. Workers only compute: the sweep's own process stores."""

import ctypes
import multiprocessing
import os
import platform
import queue
import signal
import tempfile
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from dynamics._support import parallel
from dynamics._support.progress import Progress, silent
from induction import commands, stamps
from induction.checkpoints import Checkpoints
from induction.store import Record
from induction.sweeps.grid import Cell


class Finished(NamedTuple):
    """A cell's record, and the checkpoints to clear once it is stored."""

    record: Record
    opened: list[Checkpoints]


Outcomes = Generator[tuple[Cell, Finished | str], None, None]
"""Each cell as it ends, with its record or the reason that it failed. Closing it stops the work."""

_ATTEMPTS = 2
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2


def restore_allocator() -> None:
    """Undo Dask's setting that makes glibc return each freed array to the system, which doubles a cell's time."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**26)  # the values that glibc's own tuning would reach
        mallopt(mmap_threshold, 2**25)


def compute(cell: Cell, out: Path, code: str) -> Finished | str:
    """Run one cell, wherever this process is. `code` is the stamp of the sweep's own source."""
    if code != stamps.code():
        return "Its worker has another version of induction-dynamics; install the same one there, and restart it."
    restore_allocator()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        named = {key: getattr(cell.settings, key) for key in cell.files}
        copies = {key: Path(folder) / f"{key}{path.suffix}" for key, path in named.items()}
        for key, path in copies.items():
            path.write_bytes(cell.files[key])
        try:
            record, opened = commands.compute(commands.get(cell.command), replace(cell.settings, **copies), out, silent)
        except Exception as error:  # one cell's fault must not stop the others
            message = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            for key, path in copies.items():
                message = message.replace(str(path), str(named[key]))
            return message
    return Finished(replace(record, settings={**record.settings, **named}), opened)


def _start_worker(threads: int, lifeline: Connection) -> None:
    """Share out the cores, and end when the sweep's end of `lifeline` closes, as it does even if that is killed."""

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault(parallel.THREADS_VARIABLE, str(threads))
    threading.Thread(target=watch, daemon=True).start()


def run_locally(cells: Sequence[Cell], out: Path, workers: int | None) -> Outcomes:
    """Each worker is a pool of its own, so that a killed one is replaced without disturbing the others."""
    workers = min(workers or parallel.cores(), len(cells))
    context, threads = multiprocessing.get_context("spawn"), max(1, parallel.cores() // workers)
    lifeline, held = context.Pipe(duplex=False)

    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, context, _start_worker, (threads, lifeline))

    idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
    for _ in range(workers):
        idle.put(new_pool())

    def attempt(cell: Cell) -> tuple[Cell, Finished | str]:
        pool = idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return cell, pool.submit(compute, cell, out, stamps.code()).result()
                except BrokenProcessPool:
                    if held.closed:
                        break
                    pool = new_pool()
            return cell, f"Its worker died {_ATTEMPTS} times, perhaps out of memory; try fewer --workers."
        finally:
            idle.put(pool)

    feeders = ThreadPoolExecutor(workers)
    try:
        yield from (future.result() for future in as_completed([feeders.submit(attempt, cell) for cell in cells]))
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        held.close()
        feeders.shutdown()
        while not idle.empty():
            idle.get().shutdown()


def run_on_cluster(cells: Sequence[Cell], out: Path, address: str, progress: Progress) -> Outcomes:
    """Dask gives a lost worker's cells to the others."""
    try:
        import distributed
    except ImportError as error:
        raise ValueError('--scheduler needs Dask; install the extra with pip install ".[cluster]".') from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address}; start one, or check the address.") from error
    with client:
        waiting = {client.submit(compute, cell, out.resolve(), stamps.code(), pure=False): cell for cell in cells}
        ended = distributed.as_completed(waiting, loop=client.loop)
        while waiting:
            if not ended.has_ready():
                task = "cells" if client.nthreads() else f"waiting for a worker to join the scheduler at {address}"
                progress(task, 1 - len(waiting) / len(cells))
                time.sleep(_POLL_SECONDS)
                continue
            cell = waiting.pop(future := next(ended))
            try:
                outcome = future.result()
            except Exception as error:  # the cluster lost the cell, or could not start it
                outcome = f"{type(error).__name__}: {error}"
            future.release()
            yield cell, outcome

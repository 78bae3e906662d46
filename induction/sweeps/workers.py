"""Running cells in local processes or on a Dask cluster. Workers only compute: the sweep's own process stores."""

import ctypes
import multiprocessing
import os
import platform
import queue
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from dynamics._support import parallel
from dynamics._support.progress import silent
from induction import commands
from induction.store import Record
from induction.sweeps.grid import Cell

Outcomes = Iterator[tuple[Cell, Record | str]]
"""Each cell as it ends, with its record or the reason that it failed."""

_ATTEMPTS = 2
_CONNECT_SECONDS = 10


def restore_allocator() -> None:
    """Undo Dask's setting that makes glibc return each freed array to the system, which doubles a cell's time."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**26)  # the values that glibc's own tuning would reach
        mallopt(mmap_threshold, 2**25)


def compute(cell: Cell, out: Path) -> Record | str:
    """Run one cell, wherever this process is."""
    restore_allocator()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        named = {key: getattr(cell.settings, key) for key in cell.files}
        copies = {key: Path(folder) / f"{key}{path.suffix}" for key, path in named.items()}
        for key, path in copies.items():
            path.write_bytes(cell.files[key])
        try:
            record = commands.get(cell.command).run(replace(cell.settings, **copies), out, silent)
        except Exception as error:  # one cell's fault must not stop the others
            message = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            for key, path in copies.items():
                message = message.replace(str(path), str(named[key]))
            return message
    return replace(record, settings={**record.settings, **named})


def _start_worker(threads: int) -> None:
    """Share out the cores, and end with the sweep even if it is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    os.environ.setdefault(parallel.THREADS_VARIABLE, str(threads))
    threading.Thread(target=watch, daemon=True).start()


def run_locally(cells: Sequence[Cell], out: Path, workers: int | None) -> Outcomes:
    """Each worker is a pool of its own, so that a killed one is replaced without disturbing the others."""
    workers = min(workers or parallel.cores(), len(cells))

    def new_pool() -> ProcessPoolExecutor:
        threads = max(1, parallel.cores() // workers)
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (threads,))

    idle: queue.SimpleQueue[ProcessPoolExecutor] = queue.SimpleQueue()
    for _ in range(workers):
        idle.put(new_pool())

    def attempt(cell: Cell) -> tuple[Cell, Record | str]:
        pool = idle.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return cell, pool.submit(compute, cell, out).result()
                except BrokenProcessPool:
                    pool = new_pool()
            return cell, f"Its worker died {_ATTEMPTS} times, perhaps out of memory; try fewer --workers."
        finally:
            idle.put(pool)

    feeders = ThreadPoolExecutor(workers)
    try:
        yield from (future.result() for future in as_completed([feeders.submit(attempt, cell) for cell in cells]))
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        while not idle.empty():
            idle.get().shutdown()


def run_on_cluster(cells: Sequence[Cell], out: Path, address: str) -> Outcomes:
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
        waiting = {client.submit(compute, cell, out.resolve(), pure=False): cell for cell in cells}
        for future in distributed.as_completed(waiting, loop=client.loop):
            cell = waiting.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # the cluster lost the cell, or could not start it
                outcome = f"{type(error).__name__}: {error}"
            future.release()
            yield cell, outcome

import csv
import json
import math
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import psutil
import pytest

from induction import stamps, store
from induction.sweeps import grid, workers

PAIR = [[[0.8, 0.2], [0.3, 0.7]], [[0.2, 0.8], [0.7, 0.3]]]
SWEEP = """command = "solve"
[settings]
kernels = "pair.json"
method = "flow"
[grid]
length = {lengths}
query = ["uniform", "chain"]
"""
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def write(folder, lengths=(20, 30, 40)):
    (folder / "pair.json").write_text(json.dumps(PAIR))
    (folder / "grid.toml").write_text(SWEEP.format(lengths=list(lengths)), encoding="utf-8-sig", newline="\r\n")


def table(out):
    with (Path(out) / "grid" / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def sweep_process(folder, prelude=""):
    script = f"{prelude}\nfrom induction import cli\ncli.main()"
    return subprocess.Popen([sys.executable, "-c", script, "sweep", "grid.toml"], cwd=folder)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(out):
    return [folder for folder in store.find(Path(out)) if folder.name.startswith("solve")]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    write(folder)
    assert sweep_process(folder).wait() == 0
    return table(folder / "runs")


def test_a_cell_equals_the_same_run_alone(local, induction, tmp_path):
    write(tmp_path)
    alone = induction("solve --kernels pair.json --method flow --length 40 --query chain --json").summary
    assert [(row["length"], row["query"], row["state"]) for row in local][-1] == ("40", "chain", "done")
    assert float(local[-1]["kl"]) == pytest.approx(alone["kl"], rel=1e-12)


def test_failures_are_reported_and_only_missing_cells_are_computed(local, induction, tmp_path):
    write(tmp_path, (-5, 30))
    first = induction("sweep", "grid.toml", "--workers", 1, "--json", status=1).summary
    assert (first["computed"], len(first["failed"])) == (2, 2)
    assert "length is -5" in table("runs")[0]["error"]
    write(tmp_path, (30, 20))
    second = induction("sweep", "grid.toml", "--workers", 1, "--json").summary
    assert (second["computed"], second["reused"]) == (2, 2)
    assert table("runs") == local[2:4] + local[:2]


def test_changed_kernels_make_new_cells(tmp_path):
    write(tmp_path)
    before = {cell.name for cell in grid.read(tmp_path / "grid.toml")}
    (tmp_path / "pair.json").write_text(json.dumps(PAIR[:1]))
    assert len(before) == 6
    assert not before & {cell.name for cell in grid.read(tmp_path / "grid.toml")}


def test_other_code_computes_a_cell_again_and_keeps_the_old_run(induction, tmp_path, monkeypatch):
    def in_this_process(cells, *_):
        return ((cell, workers.Finished(store.Record("solve", {}, results), [])) for cell in cells)

    results = {"outcome": "stuck", "stderr": {"kl": 0.5}, "a": -2.0, "note": "=1+1", "floor": -math.inf}
    monkeypatch.setattr(workers, "run_locally", in_this_process)
    write(tmp_path, ["2^4", "1e2"])
    counts = [induction("sweep grid.toml --json").summary["computed"] for _ in range(2)]
    monkeypatch.setattr(stamps, "code", lambda: "mended")
    assert [*counts, induction("sweep grid.toml --json").summary["computed"]] == [4, 0, 4]
    assert len(stored("runs")) == 8
    shown = ["length", "outcome", "stderr.kl", "a", "note", "floor"]
    assert [table("runs")[0][name] for name in shown] == ["16", "stuck", "0.5", "-2.0", "'=1+1", "'-inf"]
    assert "another version" in workers.compute(grid.read(tmp_path / "grid.toml")[0], tmp_path, "older")


def test_an_interrupted_sweep_stops_its_workers_and_keeps_its_finished_cells(tmp_path):
    """The second cell would take days, so the sweep can end only by stopping it."""
    sizes = 'order = 1\nlength = 4\nwidth = 4\nlayers = 1\nmlp = "none"\nbatch = 1'
    (tmp_path / "grid.toml").write_text(f'command = "train"\n[settings]\n{sizes}\n[grid]\nsteps = [1, 1e9]')
    prelude = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); sys.argv += ['--workers=1']"
    )
    sweep = sweep_process(tmp_path, prelude)
    try:
        wait_for(lambda: store.find(tmp_path / "runs"))
        spawned = [child for child in psutil.Process(sweep.pid).children() if "spawn_main" in " ".join(child.cmdline())]
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(120) == 130
    finally:
        sweep.kill()
    assert [child.is_running() for child in spawned] == [False]
    assert [store.load(folder).settings["steps"] for folder in store.find(tmp_path / "runs")] == [1]


def test_a_scheduler_with_no_workers_is_named(tmp_path):
    def stop(task, fraction):
        raise InterruptedError(task)

    write(tmp_path)
    with distributed.LocalCluster(n_workers=0, processes=True, **LOOPBACK) as cluster:
        outcomes = workers.run_on_cluster(grid.read(tmp_path / "grid.toml"), tmp_path, cluster.scheduler_address, stop)
        with pytest.raises(InterruptedError, match=f"waiting for a worker .* {cluster.scheduler_address}"):
            next(outcomes)


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(local, induction, tmp_path):
    write(tmp_path)
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        busy = []

        def kill():
            wait_for(lambda: stored(tmp_path / "runs"))
            busy.extend(worker.pid for worker in list(cluster.scheduler.workers.values()) if worker.processing)
            os.kill(busy[0], signal.SIGKILL)

        killer = threading.Thread(target=kill)
        killer.start()
        induction("sweep", "grid.toml", "--scheduler", cluster.scheduler_address)
        killer.join()
    assert busy
    assert table("runs") == local


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_dask_worker_reuses_the_memory_of_freed_arrays():
    script = """
import resource, numpy
from induction.sweeps import workers
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        numpy.ones(3 * 2**17)  # larger than any gap that the imports leave in the heap
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    workers.restore_allocator()
"""
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    page_faults, restored = map(int, subprocess.check_output([sys.executable, "-c", script], env=environment).split())
    assert restored < page_faults / 10


def test_a_killed_local_worker_loses_nothing(local, tmp_path):
    write(tmp_path)
    sweep = sweep_process(tmp_path)
    wait_for(lambda: stored(tmp_path / "runs"))
    spawned = [child for child in psutil.Process(sweep.pid).children() if "spawn_main" in " ".join(child.cmdline())]
    spawned[0].kill()
    assert sweep.wait() == 0
    assert table(tmp_path / "runs") == local


KILL_IN_THE_THIRD_WRITE = """
import os, signal, psutil
from induction import files
write, count = files.write, iter(range(99))
def dying(target, content):
    if target.suffix == ".json" and next(count) == 2:
        target.write_bytes(content[: len(content) // 2])
        open("children", "w").write(" ".join(str(child.pid) for child in psutil.Process().children()))
        os.kill(os.getpid(), signal.SIGKILL)
    write(target, content)
files.write = dying
"""


def test_a_sweep_killed_in_mid_write_keeps_its_finished_runs(local, induction, tmp_path):
    write(tmp_path)
    assert sweep_process(tmp_path, KILL_IN_THE_THIRD_WRITE).wait() == -signal.SIGKILL
    assert [store.load(folder).kind for folder in Path("runs/grid").glob("solve-*")] == ["solve"] * 2

    def alive(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, Path("children").read_text().split())))
    assert induction("sweep", "grid.toml", "--json").summary["reused"] == 2
    assert table("runs") == local
    assert not list(Path("runs/grid").glob(".*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('command = "bound"\n[grid]\ngama = [0.1]', "nearest is 'gamma'"),
        ('command = "train"\n[settings]\nstep = 3', "nearest is 'steps'"),
        ('command = "solve"\n[grids]\ngamma = [0.1]', "nearest is 'grid'"),
        ('command = "solv"', "nearest is 'solve'"),
        ("[grid]\ngamma = [0.1]", "names no command"),
        ('command = "solve"\n[grid]\ngamma = 0.1', "list of values"),
        ('command = "solve"\n[grid]\nmethod = ["flow", "sgd"]', "'gd' or 'flow'"),
        ('command = "solve"\n[settings]\nkernels = "gone.npy"', "Cannot read gone.npy"),
        ("command = solve", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(induction, text, message):
    Path("bad.toml").write_text(text)
    assert message in induction("sweep", "bad.toml", status=2).stderr
    assert not list(Path("runs").iterdir())

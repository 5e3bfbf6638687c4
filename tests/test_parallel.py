"""The parallel map, locally and on a real Dask scheduler with two worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from core import parallel
from core.audits.robustness.audit import audit_robustness
from core.curation.splits.assign import split
from core.datasets import ingest as ingesting
from core.errors import FauxlensError
from core.imaging import loader
from core.imaging.containers import read_bytes
from core.models.prediction import predict
from core.models.training import train
from core.parallel import SCHEDULER_VARIABLE, WORKERS_VARIABLE, parallel_map
from core.progress import listening
from core.workspace import Workspace

distributed = pytest.importorskip("distributed")

TABLES = ("v_images", "images", "contents", "thumbnails", "edges", "v_predictions", "experiment_scores")


@pytest.mark.parametrize("local", ["inline", "threads", "processes"])
def test_results_come_in_order_and_input_is_read_only_a_little_ahead(local, monkeypatch):
    monkeypatch.setenv(WORKERS_VARIABLE, "2")
    numbers = iter(range(0, -500, -1))
    results = parallel_map(abs, numbers, local=local, chunk=3)
    assert [next(results) for _ in range(10)] == list(range(10))
    assert len(list(numbers)) > 450
    results.close()


def test_a_worker_that_dies_is_a_clear_error_and_the_next_map_works(monkeypatch):
    monkeypatch.setenv(WORKERS_VARIABLE, "2")
    with pytest.raises(FauxlensError, match="A worker died"):
        list(parallel_map(os._exit, [1, 1]))
    assert list(parallel_map(abs, [-1, -2])) == [1, 2]


def test_a_scheduler_that_is_not_there_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv(SCHEDULER_VARIABLE, f"tcp://127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(FauxlensError, match="No Dask scheduler answers"):
            list(parallel_map(abs, [1, 2]))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """`cluster.fill()` brings it up to two workers, each a process with one thread."""
    folder, processes = tmp_path_factory.mktemp("cluster"), []
    options = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    options.append(f"--scheduler-file={(file := folder / 'scheduler.json')}")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *options]
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))

    def fill():
        for _ in range(2 - len(client.nthreads())):
            start("worker", "--no-nanny", "--nthreads=1", f"--local-directory={folder}")
        client.wait_for_workers(2, timeout=120)

    try:
        start("scheduler", "--port=0")
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            yield SimpleNamespace(address=address, client=client, fill=fill, scheduler=processes[0])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def on_cluster(cluster, monkeypatch):
    cluster.fill()
    monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.address)
    return cluster


@contextmanager
def killing_a_busy_worker(cluster, step):
    """Once `step` has its first results, kill a worker that still has tasks."""
    pids, killed = cluster.client.run(os.getpid), []

    def listener(title, done, total):
        if title.startswith(step) and done and not killed:
            busy = [worker for worker, tasks in cluster.client.processing().items() if tasks]
            if busy:
                os.kill(pids[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
                killed.append(done < total)

    with listening(listener):
        yield
    assert killed == [True]
    assert len(cluster.client.nthreads()) == 1


def test_errors_from_a_worker_arrive_as_they_were_raised(on_cluster):
    def refuse(number):
        raise FauxlensError(f"Not {number}, in {os.getpid()}.")

    with pytest.raises(FauxlensError, match="Not 1") as error:
        list(parallel_map(refuse, [1, 2]))
    assert str(os.getpid()) not in str(error.value)


def test_files_that_a_worker_cannot_see_are_read_by_the_coordinator(
    on_cluster, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)  # the workers stand elsewhere, as if without this mount
    for name in "ab":
        Path(name).write_text(name)
    assert list(parallel_map(read_bytes, ["a", "b"])) == [b"a", b"b"]
    assert capsys.readouterr().err.count("Check its mounts") == 1


def within_rounding(cell):
    """A cluster has other batches, and the size of a batch can change the last bit of a score."""
    return pytest.approx(cell, abs=1e-12, rel=0) if isinstance(cell, float) else cell


def test_a_cluster_that_loses_a_worker_gives_the_manifest_of_a_local_run(
    on_cluster, image_tree, photo, tmp_path, monkeypatch, query
):
    images = image_tree(tmp_path / "images", {"real/camera": 40, "fake/alpha": 40}, size=(80, 80))
    photo(3, 80).resize((70, 70)).save(images / "real/camera/copy.png")
    (images / "fake/alpha/broken.jpg").write_bytes(b"no picture")
    monkeypatch.setattr(ingesting, "BYTES_A_TASK", 1)
    monkeypatch.setattr("core.audits.robustness.scoring.BATCH_IMAGES", 2)
    monkeypatch.setattr("core.features.network.batch_size", lambda _: 4)
    decode, decoded_here = loader._decode, []
    monkeypatch.setattr(loader, "_decode", lambda *a: decoded_here.append(a) or decode(*a))

    def steps(workspace):
        """Yields after each step that reads every image."""
        ingesting.ingest(workspace, [images])
        yield
        split(workspace)
        decoded_here.clear()  # one pair is too few to send anywhere
        train(workspace, settings={"backbone": "resnet18.a1_in1k", "size": 64})
        yield
        predict(workspace)
        yield
        audit_robustness(workspace, limit=8, only=["jpeg"])
        yield

    remote, local = Workspace(tmp_path / "remote"), Workspace(tmp_path / "local")
    running = steps(remote)
    for victim in ("Reading images", "Reading features", None, None):
        if victim:
            on_cluster.fill()
            with killing_a_busy_worker(on_cluster, victim):
                next(running)
        else:
            next(running)
        assert decoded_here == []

    monkeypatch.delenv(SCHEDULER_VARIABLE)
    monkeypatch.setenv(WORKERS_VARIABLE, "1")
    assert all(decoded_here for _ in steps(local))
    for table in TABLES:
        columns = query(local, "SELECT name FROM pragma_table_info(?) WHERE name NOT GLOB '*_at'", table)
        sql = f"SELECT {', '.join(name for (name,) in columns)} FROM {table} ORDER BY 1, 2"
        assert query(remote, sql) == [tuple(map(within_rounding, row)) for row in query(local, sql)] != []


def test_losing_the_scheduler_is_a_clear_error(cluster, monkeypatch):
    """Last in this file, since it ends the cluster."""
    if not cluster.client.nthreads():
        cluster.fill()
    cluster.client.close()
    monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.address)
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 2)
    results = parallel_map(time.sleep, [0.01] * 100)
    next(results)
    cluster.scheduler.kill()
    with pytest.raises(FauxlensError, match="Lost the Dask scheduler"):
        list(results)

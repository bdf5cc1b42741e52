"""A scheduler and two workers of the test's own."""

import importlib
import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pandas as pd
import pytest
from distributed import Client
from hazard_support import small_network

import tcascade as tc
from tcascade.runtime import requirements
from tcascade.runtime.cluster import Cluster


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--no-nanny", "--nthreads", "1", *local]
    worker += ["--local-directory", tmp_path_factory.mktemp("dask")]
    commands = [[*dask, "scheduler", "--port", str(port), *local], worker, worker]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(address):
    with closing(Cluster(address)) as cluster:
        yield cluster


def parcels(client):
    held = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "tcascade" in name])
    return sum(map(len, held.values()))


@pytest.mark.parametrize("options", [{"penalty": 0.1}, {"chains": 2, "draws": 16}])
def test_a_cluster_gives_exactly_the_local_result(address, options):
    data = small_network(nodes=16, edges=30, cascades=200).cascades
    local, remote = (tc.fit(data, kernel="rayleigh", cluster=each, **options) for each in (None, address))
    assert len(local.edges()) > 10 and remote.info == local.info
    pd.testing.assert_frame_equal(remote.edges(top=10**4), local.edges(top=10**4), check_exact=True)
    pd.testing.assert_frame_equal(remote.nodes(), local.nodes(), check_exact=True)


def test_shared_data_reaches_each_worker_once_and_is_freed(cluster):
    def visit(shared, task):
        shared.append(task)
        return os.getpid(), len(shared)

    shared = []
    visits = list(cluster.map(visit, shared, range(6)))
    cluster.client.amm.run_once()
    visits += cluster.map(visit, shared, range(6))
    for worker in dict(visits):  # a second copy would begin counting again
        counts = sorted(count for each, count in visits if each == worker)
        assert counts == list(range(1, len(counts) + 1))
    assert [count for _, count in cluster.map(visit, [], [0])] == [1]
    assert parcels(cluster.client) == len(cluster.client.nthreads())


def test_a_client_that_vanishes_leaves_nothing_behind(address, cluster):
    other = Cluster(address)
    assert list(other.map(pow, 2, [3, 4])) == [8, 16]
    other.client.close()
    assert any(not parcels(cluster.client) or time.sleep(0.1) for _ in range(600))


@pytest.mark.parametrize("error", [OSError, TimeoutError, tc.PluginError])
def test_an_error_inside_a_task_is_reported_as_itself(cluster, error):
    def fail(shared, task):
        raise error("the task's own words")

    with pytest.raises(error, match="the task's own words"):
        list(cluster.map(fail, None, [0]))


def test_what_the_cluster_lacks_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("class Term:\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    term = importlib.import_module("only_here").Term()
    with pytest.raises(tc.TcascadeError, match=r"fit: the worker \S+ lacks the module only_here"):
        list(cluster.map(pow, term, [0]))

    def installed(module, name, version):
        point = SimpleNamespace(module=module, dist=SimpleNamespace(name=name, version=version))
        monkeypatch.setattr(requirements, "entry_points", lambda group: [point])

    installed("only_here", "a-plugin", "2.0")
    with pytest.raises(tc.TcascadeError, match=r"fit: the worker \S+ lacks a-plugin 2\.0"):
        list(cluster.map(pow, term, [0]))
    installed("tcascade.builtin", "tcascade", "99")
    with pytest.raises(
        tc.TcascadeError, match=f"scheduler has tcascade {tc.__version__}, not 99; the worker"
    ):
        list(cluster.map(pow, 2, [0]))


def test_a_lost_workers_tasks_run_again(cluster, tmp_path):
    """Last, since it costs the cluster a worker."""

    def square(marker, task):
        if task == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return task**2

    assert list(cluster.map(square, tmp_path / "died", range(6))) == [0, 1, 4, 9, 16, 25]
    assert len(cluster.client.nthreads()) == 1


def test_an_unreachable_scheduler():
    with socket.socket() as silent, pytest.raises(tc.InputError, match="no Dask scheduler answers"):
        silent.bind(("127.0.0.1", 0))  # held, so that nothing else can be listening there
        tc.fit(small_network().cascades, cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")

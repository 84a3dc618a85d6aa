import os
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from drivecap_ros.archive.ray_connection import connected


def test_a_wrong_address_is_one_line(make_drive, drivecap):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, cause in (f"127.0.0.1:{deaf.getsockname()[1]}", "refused"), ("4", "HOST:PORT"):
            status, _, told = drivecap("caption", make_drive("a.mp4"), "--ray", address)
            assert (status, cause in told, told.count("\n")) == (1, True, 1)


def test_a_local_cluster_starts_no_api_server_and_leaves_nothing_changed(monkeypatch):
    node = pytest.importorskip("ray._private.node").Node
    original = node.start_api_server
    monkeypatch.setattr("ray.init", lambda *_, **__: None)
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "127.0.0.1")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before = dict(os.environ)
    with connected("local"):
        assert node.start_api_server(None, include_dashboard=False, raise_on_failure=False) is None
        assert (os.environ["RAY_USAGE_STATS_ENABLED"], os.environ["RAY_AUTH_MODE"]) == ("0", "token")
    assert (node.start_api_server, dict(os.environ)) == (original, before)


def worker_reading(process, name):
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if any(name in file.path for file in child.open_files()):
                return child
    return None


@pytest.mark.slow
def test_two_workers_give_the_results_of_one_process_though_one_is_killed(
    make_drive, drivecap, start, demo_bag
):
    for speed in 0, 5, 10:
        make_drive(f"disk/{speed}.mp4", speed)
    shutil.copytree(demo_bag, "disk/bag")
    Path("disk/empty.mp4").touch()
    command = "caption", "disk", "--rate", "1"
    assert drivecap(*command, "-o", "one.parquet", "-o", "one.jsonl")[0] == 1

    process = start(*command, "-o", "two.parquet", "-o", "two.jsonl", "--ray", "local", "--workers", "2")
    while (worker := worker_reading(process, "drive.db3")) is None:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    used = sum(worker.cpu_times()[:2])
    while sum(worker.cpu_times()[:2]) < used + 2:  # it has loaded the model and made some captions
        time.sleep(0.1)
    cluster = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    addresses = {end.laddr.ip for each in cluster for end in each.net_connections()}
    assert worker_reading(process, "drive.db3") == worker
    worker.kill()

    told = process.communicate()[1].decode()
    assert (process.returncode, told.splitlines()[-1]) == (
        1,
        "drivecap: 4 captioned, 0 finished before, 1 failed",
    )
    assert "empty.mp4: the file is empty" in told
    assert Path("two.jsonl").read_text() == Path("one.jsonl").read_text()
    assert pq.read_table("two.parquet").equals(pq.read_table("one.parquet"))
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert not psutil.wait_procs(cluster, timeout=30)[1]

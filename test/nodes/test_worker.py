from threading import Event

import pytest

pytest.importorskip("rclpy")

from drivecap_ros.nodes.worker import Worker


def test_a_slow_worker_skips_to_the_newest(graph):
    started, release = [], Event()

    def work(item):
        started.append(item)
        release.wait()

    with Worker(graph.node, work) as worker:
        worker.submit(0)
        graph.wait(lambda: started)
        for item in range(1, 10):
            worker.submit(item)
        release.set()
        graph.wait(lambda: len(started) > 1)
    assert (started, worker.skipped) == ([0, 9], 8)


def test_a_failure_reaches_the_executor(graph):
    with Worker(graph.node, lambda item: 1 / item) as worker, pytest.raises(ZeroDivisionError):
        worker.submit(0)
        graph.wait(lambda: False)

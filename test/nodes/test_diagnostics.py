from threading import Event

import pytest

pytest.importorskip("rclpy")

from drivecap_ros.nodes.diagnostics import Diagnostics
from drivecap_ros.nodes.health import Health, Level


def test_reports_go_on_while_the_executor_is_held_up(graph):
    asked = Event()

    def loading(_):
        asked.set()
        return Health(Level.WARN, "loading", {"age_s": float("inf"), "rate_hz": 1 / 3})

    with Diagnostics(graph.node, {"model": loading}).meanwhile():
        assert asked.wait(60)
    entry = graph.diagnosis("test: model")
    assert (entry.level, entry.message, entry.age_s, entry.rate_hz) == ("WARN", "loading", "", "0.33")

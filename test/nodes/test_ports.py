import os
import re
from pathlib import Path

import pytest

from drivecap_ros.nodes.ports import fresh_offset


def test_an_offset_avoids_used_ports_and_stays_in_the_domain():
    used = set(range(7650, 7850))  # all of domain 1 but its last 50
    assert {fresh_offset(1, used) for _ in range(200)} <= set(range(201, 219, 2))


def test_a_node_that_follows_a_killed_one_takes_another_port(graph):
    def ports_of_a_node_that_is_killed(name):
        process = graph.start("window", "-r", f"__node:={name}")
        graph.wait(lambda: name in graph.node.get_node_names())
        held = {os.path.realpath(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
        process.kill()
        process.wait()
        # It locks the ports that it reads. Those below 7400 carry only the names of nodes.
        return {int(port) for port in re.findall(r"_port(\d+)_el", str(held)) if int(port) >= 7400}

    if not (first := ports_of_a_node_that_is_killed("first")):
        pytest.skip("the middleware is not Fast DDS with shared memory")
    second = ports_of_a_node_that_is_killed("second")
    assert second
    assert not first & second

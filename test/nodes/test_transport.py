import os
import re
from pathlib import Path

import pytest

from drivecap_ros.nodes.transport import fresh_offset, use_our_transport

PROFILE_VARIABLES = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.mark.parametrize("own", [None, *PROFILE_VARIABLES, "DEFAULT_FASTDDS_PROFILES.xml"])
def test_our_transport_never_overrides_the_users(ros, monkeypatch, tmp_path, own):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k not in PROFILE_VARIABLES})
    monkeypatch.chdir(tmp_path)
    if own in PROFILE_VARIABLES:
        os.environ[own] = "mine.xml"
    elif own:
        Path(own).touch()
    use_our_transport()
    profiles = [Path(os.environ[name]) for name in PROFILE_VARIABLES if name in os.environ]
    if own is None:
        assert ["<segment_size>33554432<" in profile.read_text() for profile in profiles] == [True]
    else:
        assert profiles == [Path("mine.xml")] * (own in PROFILE_VARIABLES)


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

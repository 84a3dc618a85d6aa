import itertools
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

PATIENCE_SECONDS = 120
_numbers = itertools.count()


class Graph:
    """A namespace of one test's own, with real nodes in other processes and one in this to talk to them."""

    def __init__(self, stack, folder, namespace):
        from diagnostic_msgs.msg import DiagnosticArray

        from drivecap_ros.nodes.processes import companion

        self._stack, self._folder = stack, folder
        self.namespace = namespace
        self.node, self._executor = companion(stack, "test", namespace)
        self._reports = self.listen(DiagnosticArray, "/diagnostics")

    def start(self, executable, *ros_args, **parameters):
        from drivecap_ros.nodes.processes import running

        if self.namespace != "/drivecap":
            ros_args += "-r", f"__ns:={self.namespace}"
        output = self._stack.enter_context((self._folder / "nodes.log").open("a"))
        return self._stack.enter_context(running(executable, *ros_args, output=output, **parameters))

    @property
    def log(self):
        path = self._folder / "nodes.log"
        return path.read_text() if path.exists() else ""

    def listen(self, message_type, topic, qos=100):
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def diagnosis(self, name, words="", nudge=lambda: None, seconds=PATIENCE_SECONDS):
        """The next entry on /diagnostics, such as "window: camera", whose message has `words` in it."""
        self._reports.clear()

        def entry():
            entries = (status for report in self._reports for status in report.status)
            return next(
                (e for e in entries if e.name == f"{self.namespace[1:]}/{name}" and words in e.message), None
            )

        found = self.wait(entry, nudge, seconds)
        values = {pair.key: pair.value for pair in found.values}
        return SimpleNamespace(
            level=["OK", "WARN", "ERROR"][ord(found.level)], message=found.message, **values
        )

    def wait(self, condition, nudge=lambda: None, seconds=PATIENCE_SECONDS):
        """Spin until `condition()` holds, calling `nudge` ten times a second."""
        deadline, nudged = time.monotonic() + seconds, 0
        while not (result := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"waited {seconds} s in vain; the nodes said:\n{self.log}")
            if time.monotonic() > nudged + 0.1:
                nudge()
                nudged = time.monotonic()
            self._executor.spin_once(timeout_sec=0.02)
        return result


@pytest.fixture(scope="session")
def ros():
    if not find_spec("rclpy"):
        pytest.skip("no ROS 2: run make test, or source install/setup.sh")
    from drivecap_ros.nodes.processes import isolate
    from drivecap_ros.nodes.run import start_ros

    isolate()
    with ExitStack() as stack:
        start_ros(stack, [])
        yield


@pytest.fixture
def graph(ros, tmp_path, request):
    namespace = getattr(request, "param", f"/test_{next(_numbers)}")
    with ExitStack() as stack:
        graph = Graph(stack, tmp_path, namespace)
        yield graph
    assert "Traceback" not in graph.log


@pytest.fixture(scope="module")
def shared_graph(ros, tmp_path_factory):
    """For tests that take turns on the same processes."""
    with ExitStack() as stack:
        graph = Graph(stack, tmp_path_factory.mktemp("graph"), f"/test_{next(_numbers)}")
        yield graph
    assert "Traceback" not in graph.log


@pytest.fixture(scope="session")
def vehicle_messages(ros):
    """Gives child processes can_msgs, carla_msgs and autoware_vehicle_msgs, built if need be."""
    script = Path(__file__).with_name("vehicle_messages.py")
    built = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    with pytest.MonkeyPatch.context() as patch:
        for line in built.stdout.splitlines():
            name, _, folder = line.partition("=")
            patch.setenv(name, folder, prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def shared_rig(shared_graph):
    from .rig import Rig

    return Rig(shared_graph, "-r", "wheels:=odom", odom_topic="wheels, imu")


@pytest.fixture
def rig(shared_rig):
    shared_rig.t += 100  # beyond all that the last test left behind
    return shared_rig

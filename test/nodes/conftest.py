import itertools
import time
from contextlib import ExitStack
from importlib.util import find_spec

import pytest

PATIENCE_SECONDS = 60
_numbers = itertools.count()


class Graph:
    """A namespace of one test's own, with real nodes in other processes and one in this to talk to them."""

    def __init__(self, stack, folder, namespace):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self._stack, self._folder = stack, folder
        self.namespace = namespace
        self.node = rclpy.create_node("test", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        stack.callback(self.node.destroy_node)
        stack.callback(self._executor.shutdown)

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

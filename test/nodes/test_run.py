import subprocess
import sys

import pytest

pytest.importorskip("rclpy")

from rcl_interfaces.srv import DescribeParameters

from drivecap_ros.nodes.processes import stop


@pytest.mark.parametrize(
    ("executable", "parameters", "cause"),
    [
        ("window", {"rate": 0}, "rate must be a number from 0.5 to 100, not 0"),
        ("window", {"image_topic": "/front//camera"}, "image_topic must be a topic name"),
        ("can_decoder", {"dbc": "/no/such.dbc", "speed_signal": "Speed"}, "/no/such.dbc: No such file"),
        ("overlay", {"use_sim_time": 3}, "use_sim_time"),
        ("inference", {"backend": "cuda"}, "backend must be one of auto, torch"),
        ("inference", {"model": "/no/such/model"}, "/no/such/model"),
        ("pipeline", {"video": "/no/such/folder/out.mp4"}, "the folder /no/such/folder does not exist"),
        ("player", {"bag": "/no/such/bag"}, "no such file"),
        ("player", {"loop": "often"}, "loop must be true or false"),
    ],
)
def test_a_bad_parameter_ends_with_its_cause(graph, executable, parameters, cause):
    process = graph.start(executable, **parameters)
    graph.wait(lambda: process.poll() is not None)
    assert process.returncode == 1
    assert cause in graph.log.splitlines()[-1]


INTERRUPTED_IMPORT = """
import signal
from drivecap_ros.nodes import run

def import_an_extension(*_):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as error:
        raise ImportError("initialization failed") from error

run._nodes = import_an_extension
raise SystemExit(run.main("story"))
"""


def test_ctrl_c_is_clean_even_if_a_library_makes_another_error_of_it(ros):
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_parameters_describe_themselves_and_sigterm_is_clean(graph):
    process = graph.start("window")
    client = graph.node.create_client(DescribeParameters, "window/describe_parameters")
    graph.wait(client.service_is_ready)
    calls = []
    request = DescribeParameters.Request(names=["rate", "image_topic", "odom_topic"])
    answer = graph.wait(
        lambda: next((call.result() for call in calls if call.done()), None),
        lambda: calls.append(client.call_async(request)),
    )
    assert [bool(d.description) and d.read_only for d in answer.descriptors] == [True] * 3
    process.terminate()
    assert stop(process) == 0

"""For `drivecap doctor`: large frames through the installed `pipeline`, on this host, until a caption comes.

Arguments are its parameters, as NAME=VALUE.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import ExitStack
from tempfile import TemporaryFile

import numpy as np
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import Image
from std_msgs.msg import Header

import drivecap_ros.msg as msg
from drivecap_ros.nodes.conversion import image_message
from drivecap_ros.nodes.processes import companion, isolate, running
from drivecap_ros.nodes.run import start_ros

_PATIENCE_SECONDS = 120


def main(parameters: dict[str, str]) -> None:
    domain = os.environ.get("ROS_DOMAIN_ID", "0")
    isolate()
    namespace = f"/drivecap_doctor_{os.getpid()}"
    with ExitStack() as stack:
        start_ros(stack, [])
        node, executor = companion(stack, "doctor", namespace)
        captions: list[msg.DrivingCaption] = []
        node.create_subscription(msg.DrivingCaption, "caption", captions.append, 1)
        camera = node.create_publisher(Image, "image", 1)
        frame = image_message(np.zeros((720, 1280, 3), np.uint8), Header())
        log = stack.enter_context(TemporaryFile("a+", errors="replace"))
        pipeline = stack.enter_context(
            running("pipeline", "-r", f"__ns:={namespace}", output=log, **parameters)
        )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not captions:
            if pipeline.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                sys.exit("the pipeline gave no caption: " + log.read().strip().rpartition("\n")[2])
            frame.header.stamp = node.get_clock().now().to_msg()
            camera.publish(frame)
            executor.spin_once(timeout_sec=0.2)
        distro, middleware = os.environ.get("ROS_DISTRO", "wheels"), get_rmw_implementation_identifier()
        print(f"{distro}, {middleware}: the pipeline captioned a 720p frame; your nodes use domain {domain}")


if __name__ == "__main__":
    main(dict(argument.split("=", 1) for argument in sys.argv[1:]))

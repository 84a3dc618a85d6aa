"""Captions a second and frame-to-caption delay, for a 1280x720 bgra8 camera at 30 Hz.

    . install/setup.sh && .venv/bin/python benchmarks/live.py

The camera shows the demo drive. Delay runs from a frame's stamp, set as it is published, to the caption's
arrival in this process, which shares the cores with the nodes. What is added to the model's time includes
waiting for the model, unless it keeps up with --rate.
"""

import argparse
import os
import time
from array import array
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from drivecap_ros.msg import DrivingCaption
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image

from drivecap_ros.drive.types import RawFrame
from drivecap_ros.nodes.processes import companion, isolate, running
from drivecap_ros.nodes.run import start_ros
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.messages import stamp_of

BAG = Path(__file__).resolve().parents[1] / "demo" / "drive"
WIDTH, HEIGHT, CAMERA_HZ = 1280, 720, 30
WARM_UP_SECONDS = 3
LAYOUTS = {"separate": ("window", "inference", "overlay"), "pipeline": ("pipeline",)}


def load_drive(seconds):
    """Images and odometry, made beforehand so that the camera costs only its publishing."""
    with Bag(BAG) as bag:
        frames = [item for item in bag if isinstance(item, RawFrame) and item.t < seconds]
        stored = [data for topic, _, data in bag.serialised() if topic == bag.motion[0]]
        odometry = [deserialize_message(data, Odometry) for data in stored]
        odometry_times = np.array([stamp_of(message) for message in odometry]) - bag.start_stamp
    images = []
    for frame in frames:
        pixels = cv2.cvtColor(cv2.resize(frame.load(), (WIDTH, HEIGHT)), cv2.COLOR_RGB2BGRA)
        images.append(Image(width=WIDTH, height=HEIGHT, step=4 * WIDTH, encoding="bgra8"))
        images[-1].data = array("B", pixels.tobytes())
    frame_times = np.array([frame.t for frame in frames])

    def at(t):
        t %= frame_times[-1]
        return images[frame_times.searchsorted(t)], odometry[odometry_times[:-1].searchsorted(t)]

    return at


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(layout, drive, seconds, rate, stack):
    namespace = f"/{layout}_{round(100 * rate)}"  # the nodes of the run before stay in the graph for a while
    node, executor = companion(stack, "benchmark", namespace)
    camera = node.create_publisher(Image, "image", qos_profile_sensor_data)
    odom = node.create_publisher(Odometry, "odom", 10)
    times = []

    def on_caption(caption):
        taken = caption.inference_time.sec + caption.inference_time.nanosec * 1e-9
        times.append((time.time() - stamp_of(caption), taken))

    node.create_subscription(DrivingCaption, "caption", on_caption, 10)
    arguments = "--log-level", "warn", "-r", f"__ns:={namespace}"
    processes = {name: stack.enter_context(running(name, *arguments, rate=rate)) for name in LAYOUTS[layout]}
    while not (camera.get_subscription_count() and odom.get_subscription_count()):
        if any(process.poll() is not None for process in processes.values()):
            raise SystemExit("a node stopped")
        executor.spin_once(timeout_sec=0.1)

    start = time.monotonic()
    for tick in range((WARM_UP_SECONDS + seconds) * CAMERA_HZ):
        if tick == WARM_UP_SECONDS * CAMERA_HZ:
            times.clear()
            before = {name: cpu_seconds(process) for name, process in processes.items()}
            measured_from = time.monotonic()
        image, odometry = drive(tick / CAMERA_HZ)
        image.header.stamp = odometry.header.stamp = node.get_clock().now().to_msg()
        odom.publish(odometry)
        camera.publish(image)
        while (left := start + (tick + 1) / CAMERA_HZ - time.monotonic()) > 0:
            executor.spin_once(timeout_sec=left)
    elapsed = time.monotonic() - measured_from
    if not times:
        raise SystemExit("no caption came")
    cores = [f"{name} {(cpu_seconds(p) - before[name]) / elapsed:.2f}" for name, p in processes.items()]
    delay, model = 1000 * np.array(times).T
    print(
        f"| {layout}, rate {rate:g} | {len(times) / elapsed:.1f} | {np.median(delay):.0f} "
        f"| {np.percentile(delay, 95):.0f} | {model.mean():.0f} | {np.median(delay - model):.0f} "
        f"| {', '.join(cores)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=25, help="how long to measure each layout")
    parser.add_argument("--rate", type=float, nargs="+", default=[5.0, 10.0], help="windows a second")
    args = parser.parse_args()
    seconds = args.seconds
    drive = load_drive(WARM_UP_SECONDS + seconds)
    isolate()
    print("| Layout | Captions/s | Median delay, ms | 95th percentile | Model, mean | Added | Cores used |")
    print("|---|---|---|---|---|---|---|")
    with ExitStack() as ros:
        start_ros(ros, [])
        for rate, layout in product(args.rate, LAYOUTS):
            with ExitStack() as stack:
                measure(layout, drive, seconds, rate, stack)


if __name__ == "__main__":
    main()

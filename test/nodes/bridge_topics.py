"""Publishes part of the demo drive with the names, types, frames and QoS of carla-ros-bridge's topics.

It is no simulator. As in synchronous mode, each 50 ms tick is /clock and then every sensor. Unlike the
bridge, it waits for the captions, so that the machine's speed does not matter. It starts with the autopilot.
Usage: bridge_topics.py BAG FROM_SECONDS TO_SECONDS
"""

import json
import sys
from array import array
from contextlib import ExitStack
from pathlib import Path

import cv2
import rclpy
from carla_msgs.msg import CarlaEgoVehicleStatus
from drivecap_ros.msg import DrivingCaption
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Bool, Float32, Header

from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.run import start_ros
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.images import decode_compressed
from drivecap_ros.sources.messages import stamp_of

(CAR,) = json.loads((Path(__file__).parents[2] / "config" / "carla_objects.json").read_text())["objects"]
SENSORS = {sensor["type"]: sensor for sensor in CAR["sensors"]}
CAMERA, PREFIX = SENSORS["sensor.camera.rgb"], f"/carla/{CAR['id']}"
TOPICS = {
    Clock: "/clock",
    Image: f"{PREFIX}/{CAMERA['id']}/image",
    CameraInfo: f"{PREFIX}/{CAMERA['id']}/camera_info",
    Odometry: f"{PREFIX}/{SENSORS['sensor.pseudo.odom']['id']}",
    Float32: f"{PREFIX}/{SENSORS['sensor.pseudo.speedometer']['id']}",
    CarlaEgoVehicleStatus: f"{PREFIX}/vehicle_status",
}


def ticks(path, first, last):
    """The messages of each tick. Simulated time is the time into the drive."""
    width, height = CAMERA["image_size_x"], CAMERA["image_size_y"]
    with Bag(path) as bag:
        for topic, _, data in bag.serialised():
            if topic == bag.camera:
                frame = deserialize_message(data, CompressedImage)
                continue
            odometry = deserialize_message(data, Odometry)
            if not first <= (t := round(stamp_of(odometry) - bag.start_stamp, 3)) <= last:
                continue
            stamp, speed = time_message(round(t * 1e9)), odometry.twist.twist.linear.x
            header = Header(stamp=stamp, frame_id=f"{CAR['id']}/{CAMERA['id']}")
            pixels = cv2.cvtColor(cv2.resize(decode_compressed(frame), (width, height)), cv2.COLOR_RGB2BGRA)
            image = Image(header=header, width=width, height=height, encoding="bgra8", step=4 * width)
            image.data = array("B", pixels.tobytes())
            odometry.header, odometry.child_frame_id = Header(stamp=stamp, frame_id="map"), CAR["id"]
            status = CarlaEgoVehicleStatus(
                header=odometry.header, velocity=abs(speed), orientation=odometry.pose.pose.orientation
            )
            info = CameraInfo(header=header, width=width, height=height, distortion_model="plumb_bob")
            yield t, (Clock(clock=stamp), info, image, odometry, Float32(data=speed), status)


def main(path, first, last):
    node = rclpy.create_node("carla_ros_bridge")
    publishers = {kind: node.create_publisher(kind, topic, 10) for kind, topic in TOPICS.items()}
    autopilot, captioned = [], [first]
    node.create_subscription(Bool, f"{PREFIX}/enable_autopilot", lambda m: autopilot.append(m.data), 10)
    node.create_subscription(DrivingCaption, "/drivecap/caption", lambda m: captioned.append(stamp_of(m)), 10)
    while not (
        any(autopilot) and all(publishers[kind].get_subscription_count() for kind in (Image, Odometry))
    ):
        rclpy.spin_once(node, timeout_sec=0.1)
    for t, messages in ticks(path, first, last):
        for message in messages:
            publishers[type(message)].publish(message)
        for _ in range(50):  # a first message can be lost to discovery, so not for ever
            rclpy.spin_once(node, timeout_sec=0.005 if t - captioned[-1] < 0.24 else 0.1)
            if t - captioned[-1] < 0.24:
                break


if __name__ == "__main__":
    with ExitStack() as stack:
        start_ros(stack, [])
        main(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]))

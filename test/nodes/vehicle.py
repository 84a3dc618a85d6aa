"""Answers each frame with the motion messages of the vehicle that its frame_id names. Takes a namespace."""

import sys

import rclpy
from autoware_vehicle_msgs.msg import VelocityReport
from can_msgs.msg import Frame
from carla_msgs.msg import CarlaEgoVehicleControl, CarlaEgoVehicleStatus
from sensor_msgs.msg import Image

rclpy.init()
node = rclpy.create_node("vehicle", namespace=sys.argv[1])
scenes = {
    "autoware": ("odom", [VelocityReport(longitudinal_velocity=5.0, heading_rate=0.25)]),
    "carla": ("odom", [CarlaEgoVehicleStatus(velocity=2.0, control=CarlaEgoVehicleControl(reverse=True))]),
    "can": (
        "bus",
        [
            Frame(id=0x7E8, dlc=8),
            Frame(id=0x200, dlc=2, data=list((900).to_bytes(8, "little"))),
            Frame(id=0x100, dlc=2, data=list((3600).to_bytes(8, "little"))),
        ],
    ),
}
publishers = {k: node.create_publisher(type(m[0]), f"{k}_{topic}", 10) for k, (topic, m) in scenes.items()}


def answer(image):
    for message in scenes[image.header.frame_id][1]:
        message.header.stamp = image.header.stamp
        publishers[image.header.frame_id].publish(message)


node.create_subscription(Image, "image", answer, 10)
rclpy.spin(node)

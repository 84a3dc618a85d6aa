"""Writes a drive as a ROS 2 bag that is small enough to commit."""

from __future__ import annotations

import sqlite3
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from .clips import signal_times
from .world import Drive

START_NS = 1_700_000_000 * 10**9  # ROS reads a zero stamp as "not set"
JPEG_BYTES = 4_300_000  # odometry and SQLite's own pages bring the bag to just under 5 MB
TYPES = get_typestore(Stores.ROS2_HUMBLE)
TOPICS = {"/camera/image/compressed": "sensor_msgs/msg/CompressedImage", "/odom": "nav_msgs/msg/Odometry"}


def write_bag(folder: Path, drive: Drive, frames: Sequence[np.ndarray], rate: float) -> None:
    messages = sorted([*_odometry(drive), *_images(frames, rate)], key=lambda entry: entry[0])
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        fresh = Path(scratch) / folder.name
        with Writer(fresh, version=8) as writer:
            links = {
                topic: writer.add_connection(topic, kind, typestore=TYPES) for topic, kind in TOPICS.items()
            }
            for stamp, topic, message in messages:
                writer.write(links[topic], stamp, TYPES.serialize_cdr(message, TOPICS[topic]))
        # Smaller pages waste less at the end of each image, which leaves room for a better quality.
        with closing(sqlite3.connect(fresh / f"{folder.name}.db3")) as database:
            database.executescript("PRAGMA page_size = 512; VACUUM;")
        for file in fresh.iterdir():
            file.replace(folder / file.name)


def _jpeg(frame: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1]


def _new(kind: str, *fields: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def _header(t: float, frame_id: str) -> tuple[int, Any]:
    stamp = START_NS + round(t * 1e9)
    return stamp, _new("std_msgs/Header", _new("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame_id)


def _images(frames: Sequence[np.ndarray], rate: float) -> Iterator[tuple[int, str, Any]]:
    quality = bisect(range(1, 96), JPEG_BYTES, key=lambda q: sum(_jpeg(frame, q).size for frame in frames))
    for index, frame in enumerate(frames):
        stamp, header = _header(index / rate, "camera")
        image = _new(
            "sensor_msgs/CompressedImage", header, "bgr8; jpeg compressed bgr8", _jpeg(frame, quality)
        )
        yield stamp, "/camera/image/compressed", image


def _odometry(drive: Drive) -> Iterator[tuple[int, str, Any]]:
    times = signal_times(drive)
    ego, (_, yaw_rate) = drive.ego.sample(times), drive.ego.rates(times)
    for i, t in enumerate(times):
        stamp, header = _header(t, "odom")
        half_yaw = ego.heading[i] / 2
        pose = _new(
            "geometry_msgs/Pose",
            _new("geometry_msgs/Point", ego.x[i], ego.y[i], 0.0),
            _new("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(half_yaw), np.cos(half_yaw)),
        )
        twist = _new(
            "geometry_msgs/Twist",
            _new("geometry_msgs/Vector3", ego.speed[i], 0.0, 0.0),
            _new("geometry_msgs/Vector3", 0.0, 0.0, yaw_rate[i]),
        )
        pose = _new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = _new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        yield stamp, "/odom", _new("nav_msgs/Odometry", header, "base_link", pose, twist)

"""The camera and motion of a ROS 1 or ROS 2 bag."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from drivecap_ros.drive.errors import DrivecapError, one_line
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.sources.bag_clock import BagClock
from drivecap_ros.sources.bag_files import open_reader
from drivecap_ros.sources.can import CAN_TYPES, CanDecoder, CanSignals
from drivecap_ros.sources.images import is_depth
from drivecap_ros.sources.inputs import is_ros1
from drivecap_ros.sources.messages import MotionConverter, motion_converter, stamp_of, to_frame
from drivecap_ros.sources.topics import Topic, choose_bus, choose_camera, choose_motion
from drivecap_ros.sources.turning import Turning

_REORDER_SECONDS = 0.5  # messages are stored as they arrived, and an image takes longer than odometry
_FRAMES_TO_TRY = 30

# We bring the definitions of all that we read. Humble's bags have none, and others hold some that
# cannot be parsed.
_VELOCITY_REPORT = """
std_msgs/Header header
float32 longitudinal_velocity
float32 lateral_velocity
float32 heading_rate
"""
DEFINITIONS = {
    "can_msgs/msg/Frame": """
std_msgs/Header header
uint32 id
bool is_rtr
bool is_extended
bool is_error
uint8 dlc
uint8[8] data
""",
    "autoware_vehicle_msgs/msg/VelocityReport": _VELOCITY_REPORT,
    "autoware_auto_vehicle_msgs/msg/VelocityReport": _VELOCITY_REPORT,
    "carla_msgs/msg/CarlaEgoVehicleControl": """
std_msgs/Header header
float32 throttle
float32 steer
float32 brake
bool hand_brake
bool reverse
int32 gear
bool manual_gear_shift
""",
    "carla_msgs/msg/CarlaEgoVehicleStatus": """
std_msgs/Header header
float32 velocity
geometry_msgs/Accel acceleration
geometry_msgs/Quaternion orientation
carla_msgs/CarlaEgoVehicleControl control
""",
}


@cache
def typestore(ros1: bool) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, definition in DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


class Bag:
    """An open bag whose topics are chosen and whose camera can be decoded. Use it in a `with` block.

    With `motion_topics=None` only the camera is read. With `can`, motion comes from raw CAN frames.
    """

    def __init__(
        self,
        path: str | Path,
        image_topic: str | None = None,
        motion_topics: Sequence[str] | None = (),
        can: CanSignals | None = None,
    ) -> None:
        self.path = Path(path)
        self._ros1 = is_ros1(self.path)
        self._decoder = can and CanDecoder(can)
        with ExitStack() as stack, self._naming_faults():
            self._reader = open_reader(self.path, stack)
            topics = sorted({Topic(c.topic, c.msgtype) for c in self._reader.connections if c.msgcount})
            if not topics:
                raise DrivecapError("the bag is empty: it has no messages")
            self.camera = choose_camera(topics, image_topic, lambda topic: is_depth(self._first(topic)[1]))
            self._check_camera()
            choose = choose_bus if can else choose_motion
            self.motion = () if motion_topics is None else choose(topics, motion_topics)
            self._check_bus()
            arrival_ns, first = self._first(self.camera)
            self._start = stamp_of(first), arrival_ns * 1e-9
            self.start_stamp = BagClock(*self._start).origin
            self.duration = (self._reader.end_time - arrival_ns) * 1e-9
            """By the recorder's clock, so only an estimate of the camera's."""
            self._stack = stack.pop_all()

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[RawFrame | MotionSample]:
        """Frames and motion in time order, in seconds from the first frame."""
        waiting: list[tuple[float, int, RawFrame | MotionSample]] = []
        with self._naming_faults():
            for count, item in enumerate(self._as_stored()):
                heapq.heappush(waiting, (item.t, count, item))
                while waiting[0][0] < item.t - _REORDER_SECONDS:
                    yield heapq.heappop(waiting)[2]
        yield from (item for _, _, item in sorted(waiting))

    def serialised(self) -> Iterator[tuple[Topic, int, bytes]]:
        """The chosen topics' messages in CDR, with the recorder's time in nanoseconds."""
        with self._naming_faults():
            for topic, arrival_ns, data in self._stored(self.camera, *self.motion):
                if self._ros1:
                    data = typestore(False).serialize_cdr(self._parsed(topic, data), topic.msgtype)
                yield topic, arrival_ns, bytes(data)

    def everything(self) -> Iterator[tuple[Any, int, bytes]]:
        """All topics' messages as they are stored, with rosbags' connection and the recorder's time."""
        with self._naming_faults():
            yield from self._reader.messages(self._reader.connections)

    def frame_headers(self) -> Iterator[tuple[float, int, Any]]:
        """For each frame that iteration gives: its time there, the recorder's time and its header."""
        with self._naming_faults():
            yield from ((t, arrival_ns, msg.header) for _, t, arrival_ns, msg in self._timed(self.camera))

    def _as_stored(self) -> Iterator[RawFrame | MotionSample]:
        converters, turning = {topic: self._converter(topic) for topic in self.motion}, Turning()
        for topic, t, _, msg in self._timed(self.camera, *self.motion):
            if topic == self.camera:
                yield to_frame(msg, topic.msgtype, t)
            elif (sample := converters[topic](msg, t)) != MotionSample(t):  # most CAN frames say nothing
                yield turning.measured(topic, sample)

    def _timed(self, *topics: Topic) -> Iterator[tuple[Topic, float, int, Any]]:
        """Messages with their time and the recorder's. A frame that is no newer than the last is left out."""
        clock, newest = BagClock(*self._start), -1.0
        for topic, arrival_ns, data in self._stored(*topics):
            msg = self._parsed(topic, data)
            if topic != self.camera:
                yield topic, clock.motion_time(topic.name, stamp_of(msg), arrival_ns * 1e-9), arrival_ns, msg
            elif (t := clock.frame_time(stamp_of(msg), arrival_ns * 1e-9)) > newest and t >= 0:
                newest = t
                yield topic, t, arrival_ns, msg

    def _converter(self, topic: Topic) -> MotionConverter:
        if self._decoder and topic.msgtype in CAN_TYPES:
            return copy(self._decoder)  # each reading starts without a remembered yaw rate
        return motion_converter(topic.msgtype)

    def _stored(self, *topics: Topic) -> Iterator[tuple[Topic, int, Any]]:
        connections = [c for c in self._reader.connections if (c.topic, c.msgtype) in topics]
        for connection, arrival_ns, data in self._reader.messages(connections):
            yield Topic(connection.topic, connection.msgtype), arrival_ns, data

    def _parsed(self, topic: Topic, data: bytes) -> Any:
        store = typestore(self._ros1)
        return (store.deserialize_ros1 if self._ros1 else store.deserialize_cdr)(data, topic.msgtype)

    def _first(self, topic: Topic) -> tuple[int, Any]:
        for _, arrival_ns, data in self._stored(topic):
            return arrival_ns, self._parsed(topic, data)
        raise DrivecapError(f"the bag is damaged: it lists messages on {topic.name} but holds none")

    def _check_camera(self) -> None:
        fault: object = "it holds no messages"
        for topic, _, data in islice(self._stored(self.camera), _FRAMES_TO_TRY):
            try:
                to_frame(self._parsed(topic, data), topic.msgtype, 0.0).load()
                return
            except DrivecapError as error:
                fault = error
        raise DrivecapError(f"{self.camera.name} is not a usable camera: {fault}")

    def _check_bus(self) -> None:
        """A DBC file for another bus must not pass for a drive without motion."""
        buses = [topic for topic in self.motion if topic.msgtype in CAN_TYPES]
        if not self._decoder or not buses:
            return
        decode = copy(self._decoder)
        missing = decode.speed
        for topic, _, data in self._stored(*buses):
            if (sample := decode(self._parsed(topic, data), 0.0)).speed is not None:
                if decode.yaw_rate is None or sample.yaw_rate is not None:
                    return
                missing = decode.yaw_rate
        raise DrivecapError(f"no CAN frame holds a valid {missing}")

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except DrivecapError as error:
            raise DrivecapError(f"{self.path}: {error}") from None
        except Exception as error:  # damage surfaces from SQLite, zstd, lz4, YAML and struct alike
            raise DrivecapError(
                f"{self.path}: the bag is truncated, damaged or unreadable ({one_line(error)})"
            ) from error

"""Camera and motion in, windows out."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Empty, Header

import drivecap_ros.msg as msg
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.nodes.conversion import LiveWindow, spec_from, window_message
from drivecap_ros.nodes.diagnostics import Diagnostics
from drivecap_ros.nodes.feed import Feed
from drivecap_ros.nodes.graph import LATCHED, NAMESPACE, NEWEST
from drivecap_ros.nodes.health import Health, Level, Meter
from drivecap_ros.nodes.inputs import Input, Offer, camera_input, clock_seconds, waiting
from drivecap_ros.nodes.pairing import Pairing
from drivecap_ros.nodes.parameters import declare, declare_motion
from drivecap_ros.sources.messages import MOTION_TYPES, motion_converter, stamp_of
from drivecap_ros.sources.turning import Turning


class WindowNode(Node):
    """A window leaves the moment that its newest frame arrives, so no timer adds to a caption's age.

    The inputs are read once a model has said what it needs, which is how a player knows when to start.
    """

    def __init__(self) -> None:
        super().__init__("window", namespace=NAMESPACE)
        rate = declare(self, "rate", 5.0, "Windows a second of the camera's time.", between=(0.5, 100))
        modes = "interpolate", "approximate"
        sync = declare(self, "sync", modes[0], "How motion is matched to frames.", choices=modes)
        slop = declare(
            self, "slop", 0.05, "Seconds between stamps that approximate pairs.", between=(1e-4, 2)
        )
        self._topics = declare_motion(self)
        self._pairing = None
        if sync == "approximate":
            if not self._topics:
                raise DrivecapError("sync approximate needs an odom_topic to pair the camera with")
            self._pairing = Pairing(1 + len(self._topics), slop, self._add)

        self.deliver: Callable[[LiveWindow], None] | None = None
        """A consumer in this process, which gets windows without serialising."""
        self._feed, self._turning, self._heartbeats = Feed(rate), Turning(), Meter()
        self._publisher = self.create_publisher(msg.Window, "window", NEWEST)
        self.create_subscription(msg.WindowSpec, "window_spec", self._on_spec, LATCHED)
        self._heartbeat = self.create_subscription(Empty, "heartbeat", self._on_heartbeat, NEWEST)
        self._camera = camera_input(self, self._has_spec, self._on_frame)
        self._motion = {
            topic: Input(self, (topic,), MOTION_TYPES, 100, self._has_spec, self._connect_motion)
            for topic in self._topics
        }
        parts = {"camera": self._camera_health, "motion": self._motion_health, "inference": self._peer_health}
        Diagnostics(self, parts)

    def _has_spec(self) -> bool:
        return self._feed.buffer is not None

    def _on_spec(self, message: msg.WindowSpec) -> None:
        self._feed.want(spec_from(message))

    def _on_heartbeat(self, _: Empty) -> None:
        self._heartbeats.tick(time.monotonic())

    def _connect_motion(self, offer: Offer) -> Callable[[Any], None]:
        convert = motion_converter(offer.msgtype)

        def on_message(message: Any) -> None:
            now = time.monotonic()
            sample = convert(message, stamp_of(message) or self._feed.arrival_time(clock_seconds(self), now))
            sample = self._turning.measured(offer, sample)
            self._feed.note_motion(offer.topic, sample, now)
            if self._pairing:
                self._pairing.add(1 + self._topics.index(offer.topic), sample.t, sample)
            else:
                self._feed.add_motion(sample)

        return on_message

    def _on_frame(self, frame: RawFrame, header: Header, topic: str) -> None:
        self._feed.note_frame(frame.t, self._camera.stamped, time.monotonic())
        for motion in self._motion.values():
            motion.catch_up()
        if self._pairing:
            self._pairing.add(0, frame.t, (frame, header, topic))
        else:
            self._add((frame, header, topic))

    def _add(self, picture: tuple[RawFrame, Header, str], *samples: MotionSample) -> None:
        frame, header, topic = picture
        for sample in samples:
            self._feed.add_motion(sample)
        subscribed = self._publisher.get_subscription_count() > 0
        window = self._feed.add_frame(frame, time.monotonic(), subscribed or self.deliver is not None)
        if window is None:
            return
        assert self._feed.buffer
        live = LiveWindow(window, self._feed.buffer.spec, header, topic, frame.t - self._feed.first)
        if self.deliver:
            self.deliver(live)
        if subscribed:
            self._publisher.publish(window_message(live))

    def _camera_health(self, now: float) -> Health:
        no_clock = not self.get_clock().now().nanoseconds
        return self._feed.camera_health(self._camera.health(now), self._camera.arrivals, no_clock, now)

    def _motion_health(self, now: float) -> Health:
        links = {topic: each.health(now) for topic, each in self._motion.items()}
        return self._feed.motion_health(links, self._camera.arrivals, self._pairing is not None, now)

    def _peer_health(self, now: float) -> Health:
        """A node that was killed cannot say so, and stays in the graph for seconds."""
        for beat in waiting(self._heartbeat):
            self._on_heartbeat(beat)
        if self._heartbeats.running(now):
            return Health(Level.OK, "the inference node is running")
        if self._heartbeats.count:
            silence = now - self._heartbeats.last
            return Health(Level.ERROR, f"the inference node has died or hangs: silent for {silence:.0f} s")
        return Health(Level.ERROR, f"no inference node is running in {self.get_namespace()}")

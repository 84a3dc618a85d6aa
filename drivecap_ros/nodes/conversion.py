"""Drive types to our own messages and back."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

import drivecap_ros.msg as msg
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import (
    Action,
    Box,
    Caption,
    Control,
    Evidence,
    Frame,
    Image,
    Kind,
    Motion,
    Trend,
    Window,
    WindowSpec,
)
from drivecap_ros.outputs.messages import Library, caption_in
from drivecap_ros.sources.images import decode_raw
from drivecap_ros.sources.messages import stamp_of

_BILLION = 10**9


@dataclass(frozen=True)
class LiveWindow:
    """A window whose times are ROS stamps in seconds, with what its caption must say of its origin."""

    window: Window
    spec: WindowSpec
    header: Header
    source: str
    elapsed: float
    """Seconds since the source's first frame."""


def message_class(msgtype: str) -> Any:
    package, _, name = msgtype.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise DrivecapError(f"{msgtype} needs the package {package}: install and source it") from None


def time_message(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // _BILLION, nanosec=nanoseconds % _BILLION)


def image_message(image: Image, header: Header) -> ImageMessage:
    data = array("B")  # any other type is checked byte by byte
    data.frombytes(np.ascontiguousarray(image).data.cast("B"))
    height, width, _ = image.shape
    message = ImageMessage(header=header, height=height, width=width, encoding="rgb8", step=3 * width)
    message.data = data
    return message


def spec_message(spec: WindowSpec) -> msg.WindowSpec:
    return msg.WindowSpec(
        frame_offsets=array("d", spec.frame_offsets),
        long_side=spec.long_side,
        motion_seconds=float(spec.motion_seconds),
        clip=spec.clip,
    )


def spec_from(message: msg.WindowSpec) -> WindowSpec:
    return WindowSpec(tuple(message.frame_offsets), message.long_side, message.motion_seconds, message.clip)


def window_message(live: LiveWindow) -> msg.Window:
    message = msg.Window(header=live.header, source=live.source, t=live.elapsed, spec=spec_message(live.spec))
    end = live.header.stamp.sec * _BILLION + live.header.stamp.nanosec
    for frame in live.window.frames:
        stamp = time_message(end + round((frame.t - live.window.t) * _BILLION))
        message.frames.append(image_message(frame.image, Header(stamp=stamp, frame_id=live.header.frame_id)))
    if (motion := live.window.motion) is not None:
        message.motion_offsets = array("d", motion.t - live.window.t)
        message.speed = array("d", motion.speed)
        message.heading = array("d", () if motion.heading is None else motion.heading)
    return message


def window_from(message: msg.Window) -> LiveWindow:
    """Raises DrivecapError for a message that contradicts itself."""
    t = stamp_of(message) or 0.0
    offsets, speed, heading = map(np.array, (message.motion_offsets, message.speed, message.heading))
    if len(message.frames) != len(message.spec.frame_offsets):
        raise DrivecapError("the window does not have a frame for each offset")
    if len(speed) != len(offsets) or len(heading) not in (0, len(offsets)):
        raise DrivecapError("the window's motion arrays differ in length")
    if not np.isfinite(np.concatenate([offsets, speed, heading])).all() or (np.diff(offsets) <= 0).any():
        raise DrivecapError("the window's motion is not finite and in rising time")
    frames = tuple(Frame(stamp_of(frame) or 0.0, decode_raw(frame)) for frame in message.frames)
    motion = Motion(t + offsets, speed, heading if len(heading) else None) if len(speed) else None
    return LiveWindow(
        Window(t, frames, motion), spec_from(message.spec), message.header, message.source, message.t
    )


def caption_message(caption: Caption, live: LiveWindow, model: str, inference_ns: int) -> msg.DrivingCaption:
    library, timed = Library(message_class, partial(array, "f")), replace(caption, t=live.elapsed)
    return caption_in(library, timed, live.header, live.source, model, inference_ns)


def caption_from(message: msg.DrivingCaption) -> Caption:
    """The caption at the message's `t`. Names from a later release are left out or read as unknown."""
    evidence = tuple(
        Evidence(
            Kind(seen.kind),
            seen.score,
            Box(*seen.box) if len(seen.box) == 4 else None,
            Trend(seen.trend) if seen.trend in tuple(Trend) else Trend.NONE,
        )
        for seen in message.evidence
        if seen.kind in tuple(Kind)
    )
    series = message.control.offsets, message.control.speed, message.control.heading_change
    return Caption(
        message.t,
        Action(message.action) if message.action in tuple(Action) else Action.UNKNOWN,
        message.narration,
        message.reasoning,
        message.confidence,
        evidence,
        Control(*map(tuple, series)) if series[0] else None,
        None if math.isnan(message.speed) else message.speed,
    )

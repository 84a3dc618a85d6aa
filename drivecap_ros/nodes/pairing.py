"""Frames paired with motion by message_filters, for rigs that stamp them together."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.feed import JUMP_BACK_SECONDS

_QUEUE = 40  # a 200 Hz sensor may then be 0.2 s ahead of the camera


class Pairing:
    """Calls `on_set` with one item of each stream, whenever their stamps lie within `slop` seconds."""

    def __init__(self, streams: int, slop: float, on_set: Callable[..., None]) -> None:
        try:
            import message_filters
        except ImportError:
            raise DrivecapError(
                "sync approximate needs message_filters; run: apt install ros-$ROS_DISTRO-message-filters"
            ) from None
        self._library, self._streams, self._slop, self._on_set = message_filters, streams, slop, on_set
        self._restart()

    def add(self, stream: int, t: float, item: Any) -> None:
        # The library evicts the smallest stamp, so after a loop it would discard every new message.
        if t < self._newest[stream] - JUMP_BACK_SECONDS:
            self._restart()
        self._newest[stream] = t
        header = SimpleNamespace(stamp=time_message(max(0, round(t * 1e9))))
        self._filters[stream].signalMessage(SimpleNamespace(header=header, item=item))

    def _restart(self) -> None:
        self._newest = [-math.inf] * self._streams
        # Plain filters, since its Subscriber cannot follow a publisher's type and reliability.
        self._filters = [self._library.SimpleFilter() for _ in range(self._streams)]
        synchroniser = self._library.ApproximateTimeSynchronizer(self._filters, _QUEUE, self._slop)
        on_set = self._on_set
        synchroniser.registerCallback(lambda *stamped: on_set(*(each.item for each in stamped)))

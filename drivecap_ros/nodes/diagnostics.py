"""A node's health on /diagnostics and in its log."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event, Thread

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from drivecap_ros.nodes.health import Health, Level
from drivecap_ros.nodes.inputs import steady_timer

_PERIOD_SECONDS = 1.0
_DISCOVERY_SECONDS = 2.5  # until then a missing peer is normal, and not worth a line in the log
_REMINDER_SECONDS = 30.0
_NUMBERS = re.compile(r"[-+]?\d[\d.]*")


class Diagnostics:
    """Asks each of `parts` for its health once a second, by the steady clock.

    The log gets each change, and a reminder of an error that lasts.
    """

    def __init__(self, node: Node, parts: Mapping[str, Callable[[float], Health]]) -> None:
        self._node, self._parts = node, parts
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started = time.monotonic()
        self._logged: dict[str, tuple[str, float]] = {}
        steady_timer(node, _PERIOD_SECONDS, self._report)

    @contextmanager
    def meanwhile(self) -> Iterator[None]:
        """Go on reporting during a block that holds up the executor."""
        done = Event()

        def report() -> None:
            while not done.wait(_PERIOD_SECONDS):
                self._report()

        thread = Thread(target=report)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _report(self) -> None:
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        name = self._node.get_fully_qualified_name().lstrip("/")
        for part, ask in self._parts.items():
            health = ask(now := time.monotonic())
            array.status.append(
                DiagnosticStatus(
                    level=bytes([health.level]),
                    name=f"{name}: {part}",
                    message=health.message,
                    hardware_id="drivecap",
                    values=[KeyValue(key=key, value=_text(value)) for key, value in health.values.items()],
                )
            )
            if now - self._started > _DISCOVERY_SECONDS:
                self._log(part, health, now)
        self._publisher.publish(array)

    def _log(self, part: str, health: Health, now: float) -> None:
        gist = "" if health.level is Level.OK else _NUMBERS.sub("", health.message)
        before, when = self._logged.get(part, ("", now))
        if gist == before and not (health.level is Level.ERROR and now - when > _REMINDER_SECONDS):
            return
        self._logged[part] = gist, now
        logger, line = self._node.get_logger(), f"{part}: {health.message}"
        if health.level is Level.ERROR:  # rclpy wants one severity for each calling line
            logger.error(line)
        elif health.level is Level.WARN:
            logger.warning(line)
        else:
            logger.info(line)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if math.isfinite(value) else ""
    return str(value)

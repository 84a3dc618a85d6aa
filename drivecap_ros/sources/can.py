"""Speed and yaw rate from raw CAN frames, through a DBC file. Duck-typed, for bags and live topics."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.drive.extras import not_installed
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.sources.columns import Quantity, unit_scale

CAN_TYPES = ("can_msgs/msg/Frame",)

_HOLD_SECONDS = 0.5
_NO_READING = re.compile(r"(?<![a-z])(sna|n/?a|init|invalid|error|fault|unknown)|(not.?|un)avail", re.I)


@dataclass(frozen=True)
class CanSignals:
    """Signals are named `Signal` or `Message.Signal`. A leading minus turns one's sign round."""

    dbc: str | Path
    speed: str
    yaw_rate: str | None = None


class _Signal:
    def __init__(self, database: Any, name: str, quantity: Quantity) -> None:
        wanted = name.removeprefix("-")
        known = {f"{m.name}.{s.name}": (m, s) for m in database.messages for s in m.signals}
        found = [full for full, (_, signal) in known.items() if wanted in (full, signal.name)]
        if len(found) > 1:
            raise DrivecapError(f"several signals are called {wanted}; choose from {', '.join(found)}")
        if not found:
            fault = f"no signal is called {wanted}" if wanted else f"name the {quantity.value} signal"
            likely = [full for full, (_, signal) in known.items() if _fits(signal, quantity)] or list(known)
            alike = get_close_matches(wanted, likely, 8, 0)
            raise DrivecapError(f"{fault}; candidates: {', '.join(alike) or 'none'}")
        self._message, self._signal = known[found[0]]
        with naming(found[0]):
            self._scale = unit_scale(self._signal.unit or "", quantity) * (1 if wanted == name else -1)

    def __str__(self) -> str:
        return f"{self._message.name}.{self._signal.name} (id {self._message.frame_id:#x})"

    def is_in(self, frame: Any) -> bool:
        return (frame.id, bool(frame.is_extended)) == (
            self._message.frame_id,
            self._message.is_extended_frame,
        )

    def read(self, data: bytes) -> float | None:
        """In SI units; None on another page of a multiplexed message, and NaN if there is no reading."""
        from cantools.database import DecodeError

        signal = self._signal
        try:
            raw = self._message.decode(data, decode_choices=False, scaling=False).get(signal.name)
        except DecodeError:  # too short, or a page that the file does not describe
            return math.nan
        if raw is None:
            return None
        value = raw * signal.scale + signal.offset
        # Controllers send a reserved value, such as all ones, while they have no measurement.
        low = -math.inf if signal.minimum is None else signal.minimum - abs(signal.scale) / 2
        high = math.inf if signal.maximum is None else signal.maximum + abs(signal.scale) / 2
        reserved = _NO_READING.search(str((signal.choices or {}).get(raw, "")))
        return float(value * self._scale) if low <= value <= high and not reserved else math.nan


def _fits(signal: Any, quantity: Quantity) -> bool:
    try:
        return bool(unit_scale(signal.unit or "", quantity))
    except DrivecapError:
        return False


class CanDecoder:
    """A motion converter for one bus. A frame with the speed gives that and the latest yaw rate."""

    def __init__(self, signals: CanSignals) -> None:
        try:
            from cantools.database import UnsupportedDatabaseFormatError, load_file
        except ImportError:
            raise not_installed("cantools") from None
        with naming(signals.dbc):
            try:
                # Not strict: real files have overlapping signals in messages that we never read.
                database = load_file(signals.dbc, "dbc", strict=False)
            except UnsupportedDatabaseFormatError as error:
                raise DrivecapError(f"not a DBC file ({ascii(str(error))[1:-1]:.120})") from None
            self.speed = _Signal(database, signals.speed, Quantity.SPEED)
            self.yaw_rate = (
                _Signal(database, signals.yaw_rate, Quantity.YAW_RATE) if signals.yaw_rate else None
            )
        self._turning = -math.inf, 0.0
        self.dropped = 0
        """Frames that should have held a reading and did not."""

    def __call__(self, frame: Any, t: float) -> MotionSample:
        if self.yaw_rate and (yaw_rate := self._read(self.yaw_rate, frame)) is not None:
            self._turning = t, yaw_rate
        if (speed := self._read(self.speed, frame)) is None:
            return MotionSample(t)
        when, yaw_rate = self._turning
        return MotionSample(t, speed, yaw_rate if abs(t - when) <= _HOLD_SECONDS else None)

    def _read(self, signal: _Signal, frame: Any) -> float | None:
        if not signal.is_in(frame) or frame.is_error or frame.is_rtr:
            return None
        value = signal.read(bytes(frame.data[: frame.dlc]))
        if value is None or math.isfinite(value):
            return value
        self.dropped += 1
        return None

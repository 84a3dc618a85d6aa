"""What the inference node has done lately, and why it may be silent. It needs no ROS."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from drivecap_ros.nodes.health import SILENT_SECONDS, Drops, Health, Level, Meter


@dataclass
class Progress:
    """Times are `time.monotonic()`."""

    model: str
    backend: str = ""
    halt: Health | None = None
    """Why no window is taken, unless the node is active."""
    active_since: float = math.inf
    busy_since: float = math.inf
    captioned: float = -math.inf
    """When the latest caption's window arrived."""
    model_seconds: float = math.nan
    measured: bool | None = None
    """Whether the latest caption had measured motion."""
    windows: Meter = field(default_factory=Meter)
    captions: Meter = field(default_factory=Meter)
    refused: Drops = field(default_factory=Drops)

    def health(self, skipped: int, now: float) -> Health:
        values = {
            "model": self.model,
            "backend": self.backend,
            "caption_rate_hz": self.captions.rate(now),
            "caption_age_s": now - self.captioned,
            "model_ms": 1000 * self.model_seconds,
            "motion": {None: "", True: "measured", False: "from the video"}[self.measured],
            "skipped": skipped,
            "dropped": self.refused.count,
        }
        return Health(*self._verdict(now), values)

    def _verdict(self, now: float) -> tuple[Level, str]:
        if self.halt:
            return self.halt.level, self.halt.message
        if self.refused.running(now):
            level = Level.WARN if self.captions.running(now) else Level.ERROR
            return level, f"dropped a window: {self.refused.cause}"
        if (starved := now - max(self.windows.last, self.active_since)) > SILENT_SECONDS:
            return Level.WARN, f"no window for {starved:.0f} s: the window node says why, if it is running"
        if (seconds := max(now - self.busy_since, self.model_seconds)) > SILENT_SECONDS:
            return Level.WARN, f"the model is slow: {seconds:.0f} s or more for a caption on {self.backend}"
        return Level.OK, f"captioning on {self.backend}"

"""Ground truth for a drive: actions from its motion, evidence from its geometry, causes from its script."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from .world import KERB, LANE, STOP_LINE, Drive

KINDS = (
    "red_light",
    "yellow_light",
    "green_light",
    "stop_sign",
    "lead_vehicle",
    "pedestrian",
    "cyclist",
    "heavy_traffic",
    "clear_road",
)
RESOLUTION = 0.1
SHORTEST_SPAN = 0.5
NEAR = 40.0  # evidence within this range is listed as visible
FAR = 100.0  # evidence within this range is not called false


def label(drive: Drive) -> dict[str, Any]:
    """One clip's entry in labels.json. Moments too brief to caption are left as gaps."""
    times = (np.arange(round(drive.duration / RESOLUTION)) + 0.5) * RESOLUTION
    actions = _actions(drive, times)
    near, far = _evidence(drive, times, NEAR), _evidence(drive, times, FAR)
    phases = [drive.phases[i] for i in np.searchsorted([p.start for p in drive.phases], times) - 1]
    spans = []
    for (action, cause), run in groupby(range(len(times)), lambda i: (actions[i], phases[i].cause)):
        rows = list(run)
        if len(rows) * RESOLUTION < SHORTEST_SPAN:
            continue
        visible = [kind for kind in KINDS if near[kind][rows].mean() >= 0.3]
        spans.append(
            {
                "start": round(rows[0] * RESOLUTION, 1),
                "end": round((rows[-1] + 1) * RESOLUTION, 1),
                "action": action,
                "visible": visible,
                "cause": cause if cause in visible else None,
                "note": phases[rows[0]].note,
            }
        )
    absent = {kind: ~(near[kind] | far[kind]) for kind in KINDS}
    return {
        "never": [kind for kind in KINDS if absent[kind].all()],
        "absent": {kind: _stretches(at) for kind, at in absent.items() if at.any() and not at.all()},
        "spans": spans,
    }


def _stretches(marked: np.ndarray) -> list[list[float]]:
    """The start and end of each run, in seconds."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return (edges * RESOLUTION).round(1).reshape(-1, 2).tolist()


def _actions(drive: Drive, times: np.ndarray) -> list[str]:
    acceleration, yaw_rate = drive.ego.rates(times)
    by_priority = {
        "stopped": drive.ego.sample(times).speed < 0.1,
        "turn_left": yaw_rate > 0.1,
        "turn_right": yaw_rate < -0.1,
        "accelerating": acceleration > 0.3,
        "slowing": acceleration < -0.3,
    }
    return np.select(list(by_priority.values()), list(by_priority), "cruising").tolist()


def _evidence(drive: Drive, times: np.ndarray, reach: float) -> dict[str, np.ndarray]:
    """For each kind, whether it bears on our path at each time."""
    ego = drive.ego.sample(times)
    seen = {kind: np.zeros(len(times), bool) for kind in KINDS}
    blocked = np.zeros(len(times), bool)
    for actor in drive.actors:
        if actor.in_our_way:
            ahead, left = ego.offsets_to(actor.track.sample(times))
            in_range = (ahead > 0) & (ahead < reach)
            if actor.kind == "car":
                seen["lead_vehicle"] |= in_range & (np.abs(left) < LANE)
            else:
                seen["pedestrian"] |= in_range & (np.abs(left - LANE) < KERB)
            blocked |= in_range & (np.abs(left) < LANE + 0.5)
    for junction in drive.junctions:
        ahead, left = ego.offsets_to(junction.centre)
        facing = (np.cos(ego.heading - junction.centre.heading) > 0.85) & (np.abs(left) < STOP_LINE)
        facing &= ahead < reach + STOP_LINE
        if junction.control == "stop_sign":
            seen["stop_sign"] |= facing & (ahead > STOP_LINE + 3.0)
        elif junction.control == "light":
            colours = np.array([junction.colour(t) for t in times])
            blocked |= facing & (ahead > STOP_LINE) & (ahead < NEAR) & (colours != "green")
            for colour in ("red", "yellow", "green"):
                seen[f"{colour}_light"] |= facing & (ahead > 2.0) & (colours == colour)
    seen["clear_road"] = ~blocked
    return seen

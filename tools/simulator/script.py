"""Turns a seed into a drive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .bystanders import with_bystanders
from .events import EVENTS, LEFT, Director
from .world import Drive

EXPLAINED_STOPS = ("stopped_car", "pedestrian", "red_light", "stop_sign")
STOPS = (*EXPLAINED_STOPS, "unexplained_stop", "wait_at_green")
ON_THE_MOVE = ("follow", "green_light", "clear_road", "turn_left", "turn_right")
DEMO_SEED = 42


def random_drive(seed: int) -> Drive:
    """25 to 35 s with two stops, at least one of them with a visible cause."""
    rng = np.random.default_rng(seed)
    # Cycling, rather than drawing, makes any six seeds in a row cover every event.
    featured = STOPS[seed % len(STOPS)]
    other = rng.choice([stop for stop in (*EXPLAINED_STOPS, "red_light") if stop != featured])
    events = [featured, other, ON_THE_MOVE[seed % len(ON_THE_MOVE)]]
    while True:
        director = _direct(rng, rng.permutation(events))
        # The last pull-away may be cut short, but no stop and no turn.
        track = director.ego.track()
        eventful = (track.speed == 0) | (np.gradient(track.heading) != 0)
        needed = director.ego.time * np.flatnonzero(eventful)[-1] / len(eventful) + 1.0
        if needed <= 35.0:
            duration = float(np.clip(np.floor(director.ego.time), 25.0, 35.0))
            director.clear_road(max(duration - director.ego.time, 0.0) + 1.0)
            return with_bystanders(director.drive(seed, duration), rng)


def chosen_drive(seed: int, events: Sequence[str]) -> Drive:
    """The named events in order. The seed varies everything else."""
    rng = np.random.default_rng(seed)
    director = _direct(rng, events)
    duration = float(np.ceil(director.ego.time))
    director.clear_road(2.0)
    return with_bystanders(director.drive(seed, duration), rng)


def demo_drive() -> Drive:
    """Follow a car, stop for a pedestrian, wait at red, leave on green, turn left."""
    rng = np.random.default_rng(DEMO_SEED)
    director = Director(rng, speed=6.5, firmness=2.2)
    director.follow()
    director.pedestrian()
    director.red_light(via_yellow=False, turn=LEFT)
    duration = round(director.ego.time + 0.3, 1)
    director.clear_road(1.0)
    drive = with_bystanders(director.drive(DEMO_SEED, duration), rng)
    # Traffic that crosses in front of us would give the wait at red a second explanation.
    crossing = [a.kind == "car" and a.track.speed[0] > 0 and np.ptp(a.track.x) < 1 for a in drive.actors]
    return replace(
        drive, actors=[a for a, crosses in zip(drive.actors, crossing, strict=True) if not crosses]
    )


def _direct(rng: np.random.Generator, events: Sequence[str]) -> Director:
    director = Director(rng, speed=rng.uniform(6.0, 10.5), firmness=rng.uniform(1.4, 2.4))
    for event in events:
        EVENTS[event](director)
    return director

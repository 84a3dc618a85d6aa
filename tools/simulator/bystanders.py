"""Distractors: parked cars, other traffic and people on the pavement. None of them is ever a cause."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .motion import Mover, Pose, Track
from .world import KERB, LANE, PARKING, STOP_LINE, Actor, ActorKind, Drive


def with_bystanders(drive: Drive, rng: np.random.Generator) -> Drive:
    """Proposes bystanders at random, and keeps those that get in nobody's way."""
    times = np.arange(0.0, drive.duration, 0.1)
    cast = list(drive.actors)
    taken = [drive.ego.sample(times), *(actor.track.sample(times) for actor in cast)]
    for actor in (*_traffic(drive, rng), *_parked(drive, rng), *_strollers(drive, rng)):
        track = actor.track.sample(times)
        if not any(_too_close(track, other) for other in taken) and not _runs_red(track, drive, times):
            cast.append(actor)
            taken.append(track)
    return replace(drive, actors=cast)


def _too_close(track: Track, other: Track) -> bool:
    ahead, left = track.offsets_to(other)
    across = np.abs(np.sin(track.heading - other.heading)) > 0.2
    return bool(
        np.any((np.abs(ahead) < np.where(across, 12.0, 5.8)) & (np.abs(left) < np.where(across, 5.0, 2.0)))
    )


def _runs_red(track: Track, drive: Drive, times: np.ndarray) -> bool:
    for junction in drive.junctions:
        inside = np.hypot(track.x - junction.centre.x, track.y - junction.centre.y) < KERB
        shares_our_light = abs(np.cos(track.heading[0] - junction.centre.heading)) > 0.5
        if junction.control == "light" and any(
            (junction.colour(t) == "red") == shares_our_light for t in times[inside]
        ):
            return True
    return False


def _steady(kind: ActorKind, start: Pose, speed: float, drive: Drive) -> Actor:
    mover = Mover(start, speed)
    mover.hold(drive.duration)
    return Actor(kind, mover.track())


def _near_junction(pose: Pose, drive: Drive, margin: float) -> bool:
    return any(np.hypot(pose.x - j.centre.x, pose.y - j.centre.y) < margin for j in drive.junctions)


def _traffic(drive: Drive, rng: np.random.Generator) -> Iterator[Actor]:
    for street in drive.streets:
        speed = rng.uniform(7.0, 10.0)
        for ahead in rng.uniform(40.0, 420.0, rng.integers(2, 6)):
            yield _steady("car", street.moved(ahead, LANE, np.pi), speed, drive)
    for junction in drive.junctions:
        if junction.changes and rng.random() < 0.5:
            crosses_at, speed = junction.changes[-1][0] - rng.uniform(2.0, 4.0), rng.uniform(7.0, 10.0)
            side_street = junction.centre.moved(turn=rng.choice([-1, 1]) * np.pi / 2)
            yield _steady("car", side_street.moved(-crosses_at * speed, -LANE), speed, drive)


def _parked(drive: Drive, rng: np.random.Generator) -> Iterator[Actor]:
    density = rng.uniform(0.12, 0.35)
    crossers = [actor.track.pose(0.0) for actor in drive.actors if actor.kind == "person"]
    for street in drive.streets:
        for ahead in np.arange(10.0, 260.0, 6.5):
            for side in (-1, 1):
                pose = street.moved(ahead, side * PARKING, np.pi * (side > 0))
                # A parked car must not hide a sign, or the pedestrian whom we stop for.
                hides = any(np.hypot(pose.x - p.x, pose.y - p.y) < 20.0 for p in crossers)
                if rng.random() < density and not hides and not _near_junction(pose, drive, STOP_LINE + 12.0):
                    yield Actor("car", Track.still(pose))


def _strollers(drive: Drive, rng: np.random.Generator) -> Iterator[Actor]:
    for street in drive.streets:
        for ahead in rng.uniform(15.0, 200.0, rng.integers(3, 7)):
            start = street.moved(ahead, rng.choice([-1, 1]) * (KERB + 2.2), rng.choice([0.0, np.pi]))
            actor = _steady("person", start, rng.choice([0.0, 1.0, 1.3]), drive)
            if not any(
                _near_junction(actor.track.pose(t), drive, 11.0) for t in np.arange(drive.duration + 1)
            ):
                yield actor

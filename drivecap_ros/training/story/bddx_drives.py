"""BDD-X's sequences of segments as whole drives. There is no video, and few have signals throughout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from drivecap_ros.captioning.lexicon import Claim, read_narration
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.kinematics import State
from drivecap_ros.drive.types import Motion
from drivecap_ros.training.bddx import STEPS, Readings, Segment, hold_out
from drivecap_ros.training.grounded.examples import jittered, likeness, pick

Video = list[Segment]
"""One annotator's segments of one video, in order."""

RATE = 2.0
"""Captions a second, as for a file."""
LONGEST = 60  # seconds; a later end is a slip of the keyboard
_DONORS = 12
_REVERSING_SPEED = 2.0


def videos_of(segments: Iterable[Segment]) -> list[Video]:
    videos = defaultdict(list)
    for segment in segments:
        videos[segment.video, segment.annotation].append(segment.normalised())
    return [sorted(video, key=lambda segment: segment.start) for video in videos.values()]


def _is_sound(video: Video) -> bool:
    return all(0 <= s.start <= s.end <= LONGEST for s in video) and video[-1].end > video[0].start + 2


def split(segments: Sequence[Segment], share: float) -> list[list[Video]]:
    """The videos to train on and those held out, which the grounded model did not learn from either."""
    return [[video for video in videos_of(part) if _is_sound(video)] for part in hold_out(segments, share)]


def measured_motion(video: Video) -> Motion:
    """The readings of all the segments as one log, which is all that is kept of where they were cut."""
    motion = None
    for segment in video:
        assert segment.readings is not None
        part = segment.readings.motion()
        backwards = segment.split == "train" and Claim.REVERSING in read_narration(segment.narration)
        # BDD-X's speed has no sign, but a vehicle's has. A test sentence must not give it away.
        speed = -np.minimum(part.speed, _REVERSING_SPEED) if backwards else part.speed
        motion = kinematics.join(motion, Motion(part.t + segment.start, speed, part.heading))
    assert motion is not None and motion.heading is not None
    t = np.arange(np.ceil(motion.t[0] * RATE), max(motion.t[-1] * RATE, motion.t[0] * RATE + 2) + 0.5) / RATE
    return Motion(t, np.interp(t, motion.t, motion.speed), np.interp(t, motion.t, motion.heading))


def states_of(motion: Motion) -> list[tuple[float, State]]:
    """At each caption's time."""
    states = kinematics.states(motion)
    every = (len(states) - 1) // (len(motion.t) - 1)
    return list(zip(motion.t.tolist(), states[::every], strict=True))[1:]


class Donors:
    """Real readings for the segments that have none."""

    def __init__(self, videos: Iterable[Video]) -> None:
        self._alike: dict[object, list[Readings]] = defaultdict(list)
        for segment in (segment for video in videos for segment in video):
            if segment.readings and segment.readings.speed.min() >= 0:
                for key in (*likeness(segment), segment.motion_class, None):
                    self._alike[key].append(segment.readings)

    def completed(self, video: Video, rng: np.random.Generator) -> Video:
        """Each borrows from one of its motion class that is described alike, lasts about as long, and
        starts near the speed at which the one before ended.
        """
        completed: Video = []
        speed = None
        for segment in video:
            readings = segment.readings or self._borrowed(segment, speed, rng)
            completed.append(replace(segment, readings=readings))
            speed = max(float(readings.speed[-1]), 0.0)
        return completed

    def _borrowed(self, segment: Segment, speed: float | None, rng: np.random.Generator) -> Readings:
        keys = *likeness(segment), segment.motion_class, None
        donors = next((self._alike[key] for key in keys if len(self._alike[key]) > 2), self._alike[None])
        step = max(segment.end - segment.start, 2) / STEPS

        def misfit(donor: Readings) -> float:
            jump = 0 if speed is None else abs(donor.speed[0] - speed)
            return float(jump + 2 * abs(np.log(donor.step_seconds / step)))

        donor = jittered(min((pick(rng, donors) for _ in range(_DONORS)), key=misfit), rng)
        # What is left of the jump fades over the segment, or at once where the car stands.
        fading = np.linspace(1, 0, len(donor.speed)) * np.tanh(donor.speed)
        jump = 0 if speed is None else speed - donor.speed[0]
        return Readings(step, np.maximum(donor.speed + jump * fading, 0), donor.course)

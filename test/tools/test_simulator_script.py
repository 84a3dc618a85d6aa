"""The simulator's labels are ground truth for other tests, so they are checked against its raw tracks."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.simulator.events import EVENTS
from tools.simulator.labels import label
from tools.simulator.motion import STEP
from tools.simulator.script import chosen_drive, demo_drive, random_drive
from tools.simulator.world import LANE, STOP_LINE

DEMO = Path(__file__).parents[2] / "demo"

seeds = st.integers(0, 10**6)
event_lists = st.lists(st.sampled_from(list(EVENTS)), min_size=1, max_size=4)
drives = st.builds(random_drive, seeds) | st.builds(chosen_drive, seeds, event_lists)
quick = settings(max_examples=12, deadline=None, derandomize=True)


def stops(drive):
    return [span for span in label(drive)["spans"] if span["action"] == "stopped"]


@quick
@given(drives)
def test_actions_agree_with_the_signals(drive):
    for span in label(drive)["spans"]:
        ego = drive.ego.sample(np.linspace(span["start"] + 0.05, span["end"] - 0.05, 20))
        gained, turned = ego.speed[-1] - ego.speed[0], ego.heading[-1] - ego.heading[0]
        assert {
            "stopped": ego.speed.max() < 0.1,
            "accelerating": gained > 0.1,
            "slowing": gained < -0.1,
            "cruising": ego.speed.min() > 3 and abs(gained) < 0.2 and abs(turned) < 0.05,
            "turn_left": turned > 0.05,
            "turn_right": turned < -0.05,
        }[span["action"]], span


@quick
@given(drives)
def test_spans_are_ordered_and_cover_the_drive(drive):
    clip = label(drive)
    spans = clip["spans"]
    assert all(a["end"] <= b["start"] for a, b in pairwise(spans))
    assert sum(span["end"] - span["start"] for span in spans) > 0.85 * drive.duration
    assert not {kind for span in spans for kind in span["visible"]} & set(clip["never"])


@quick
@given(drives)
def test_motion_is_car_like_and_speed_is_exact(drive):
    ego = drive.ego
    acceleration = np.diff(ego.speed) / STEP
    assert np.abs(acceleration).max() <= 2.5 + 1e-6
    assert np.abs(np.diff(acceleration)).max() / STEP <= 5.1
    assert np.all(np.abs(np.diff(ego.heading)) / STEP <= ego.speed[1:] / 7.9)
    np.testing.assert_allclose(np.hypot(np.diff(ego.x), np.diff(ego.y)) / STEP, ego.speed[1:], atol=0.02)


@quick
@given(drives)
def test_the_car_ends_in_its_lane_and_hits_nobody(drive):
    _, centre_line = drive.ego.offsets_to(drive.streets[-1])
    assert centre_line[-1] == pytest.approx(LANE, abs=0.1)
    times = np.arange(0, drive.duration, 0.1)
    ego = drive.ego.sample(times)
    for actor in drive.actors:
        ahead, left = ego.offsets_to(actor.track.sample(times))
        assert not np.any((np.abs(ahead) < 4) & (np.abs(left) < 1.8))


@quick
@given(drives)
def test_each_stop_has_the_cause_in_front_of_it_and_no_other(drive):
    for span in stops(drive):
        t = np.array([span["start"] + 1.0])
        ego, found = drive.ego.sample(t), set()
        for actor in drive.actors:
            ahead, left = ego.offsets_to(actor.track.sample(t))
            is_cross_traffic = (
                actor.kind == "car" and np.cos(actor.track.pose(t[0]).heading - ego.heading[0]) < 0.5
            )
            if 0 < ahead[0] < 25 and abs(left[0]) < LANE and not is_cross_traffic:
                found.add("lead_vehicle" if actor.kind == "car" else "pedestrian")
        for junction in drive.junctions:
            ahead, left = ego.offsets_to(junction.centre)
            if STOP_LINE < ahead[0] < 25 and abs(left[0]) < 2 * LANE:
                if junction.control == "stop_sign":
                    found.add("stop_sign")
                if junction.colour(t[0]) == "red":
                    found.add("red_light")
        assert found == {span["cause"]} - {None}, span


@quick
@given(seeds)
def test_a_seed_gives_one_drive_with_two_stops(seed):
    drive, again = random_drive(seed), random_drive(seed)
    assert label(drive) == label(again)
    assert [a.track.pose(9.0) for a in drive.actors] == [a.track.pose(9.0) for a in again.actors]
    assert label(drive) != label(random_drive(seed + 30))
    assert 25 <= drive.duration <= 35
    assert len(stops(drive)) >= 2
    assert any(span["cause"] for span in stops(drive))


def test_the_demo_shows_its_five_events_in_order():
    spans = label(demo_drive())["spans"]
    lasting = iter((s["action"], s["cause"]) for s in spans if s["end"] - s["start"] >= 3)
    for event in (
        ("cruising", "lead_vehicle"),
        ("stopped", "pedestrian"),
        ("stopped", "red_light"),
        ("accelerating", "green_light"),
        ("turn_left", None),
    ):
        assert event in lasting


def test_the_committed_demo_is_current_and_small():
    assert json.loads((DEMO / "labels.json").read_text()) == {"drive": label(demo_drive())}
    assert sum(file.stat().st_size for file in (DEMO / "drive").iterdir()) < 5_000_000

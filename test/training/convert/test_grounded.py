"""Training `grounded` on what perception sees. Here it sees a red light from 2 s on, unless it is blind."""

import numpy as np
import pytest

from drivecap_ros.captioning.grounded_captioner import SPEC
from drivecap_ros.captioning.support import Situation
from drivecap_ros.drive.types import Action, Evidence, Kind, Trend
from drivecap_ros.model.features import features
from drivecap_ros.perception.scene import Scene
from drivecap_ros.sources.windows import windows
from drivecap_ros.training.dataset import read_drive, read_drives
from drivecap_ros.training.grounded import sightings
from drivecap_ros.training.grounded.seen_examples import SeenExamples
from drivecap_ros.training.grounded.task import GroundedRecipe

RED = Evidence(Kind.RED_LIGHT, 0.75, trend=Trend.CHANGED)
STANDING = [(0, -1)] * 7


@pytest.fixture
def looks(monkeypatch):
    times = []

    class Perception:
        def __init__(self, runtime, detector):
            self.evidence = () if detector == "blind" else (RED,)

        def reset(self):
            pass

        def observe(self, window):
            times.append(window.t)
            return Scene(self.evidence if window.t >= 2 else (), Action.UNKNOWN)

    monkeypatch.setattr(sightings, "Perception", Perception)
    monkeypatch.setattr(sightings, "Runtime", lambda: None)
    return times


def test_sightings_are_cached_and_have_the_motion_of_the_live_windows(download, convert, bags, looks):
    download.add(
        "a", [(0, 6)], fixes=[(9 - second, 350 + 4 * second - 360 * (second > 2)) for second in range(7)]
    )
    convert(download.folder)
    drive = read_drive(bags / "a")
    sightings.Observer(bags / ".cache")(drive)
    seen = sightings.Observer(bags / ".cache")(drive)
    assert looks == (np.arange(1, 12) / 2).tolist()
    with drive.opened() as recording:
        for index, window in enumerate(windows(recording, SPEC, 2)):
            np.testing.assert_equal(vars(seen.observed(index)[1]), vars(window.motion))
    t, motion, situation = seen.observed(8)
    assert (t, situation.action, situation.evidence) == (4.5, Action.SLOWING, (RED,))
    moment = seen.moment(t, motion)
    np.testing.assert_allclose(moment.speed, [4, 3.5, 3, np.nan])
    np.testing.assert_allclose(np.degrees(moment.heading_change), [-2, -4, -6, np.nan])

    next((bags / ".cache").glob("*.npz")).write_bytes(b"PK")
    assert sightings.Observer(bags / ".cache")(drive).observed(8)[2] == situation
    assert not sightings.Observer(bags / ".cache", detector="blind")(drive).observed(8)[2].evidence


def test_only_a_reason_that_was_seen_is_learnt(download, convert, bags, looks):
    unseen = 0, 6, "The car waits", "because a pedestrian is crossing"
    untrue = 0, 6, "The car turns left", "because the light is green"
    download.add("a", [(0, 6), unseen, untrue], fixes=STANDING)
    convert(download.folder)
    rng = np.random.default_rng(0)
    examples = SeenExamples(read_drives(bags, "train"), "train", sightings.Observer(bags / ".cache"), 30, rng)
    drawn = [examples.live(rng) for _ in range(40)]
    assert {(each.narration, each.learn_narration, each.reasoning) for each in drawn} == {
        ("the car is stopped", True, "because the light is red"),
        ("the car waits", True, ""),
        ("the car turns left", False, ""),
    }
    shown = Situation(Action.STOPPED, frozenset(), (RED,)).possible_causes
    expected = features(0, None, Action.STOPPED, shown).tokens[-5:]
    assert all(np.array_equal(each.inputs.tokens[-5:], expected) for each in drawn if each.reasoning)


def test_a_converted_folder_gives_a_task_with_all_three_losses(download, convert, bags, looks, caplog):
    download.add("a", [(0, 6)], fixes=STANDING)
    download.add("no-log", [(0, 6)], fixes=None)
    download.add("b", [(0, 6)], "val", fixes=STANDING)
    download.add("never-read", [(0, 6)], "test")
    convert(download.folder)
    recipe = GroundedRecipe(data=bags, output=bags, batch_size=24, made_up_windows=100)
    task = recipe.task()
    losses = task.losses(task.batch(range(24)))
    assert set(losses) == {"live", "whole", "control"} and all(loss.isfinite() for loss in losses.values())
    assert len(looks) == 3 * 11 and "saw none" not in caplog.text
    recipe.model_copy(update={"detector": "blind"}).task()
    assert "saw none of the val split's reasons" in caplog.text

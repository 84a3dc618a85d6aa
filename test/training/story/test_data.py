import json

import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story.snippets import snippets_of
from drivecap_ros.training.story import activitynet, alfred
from drivecap_ros.training.story.episodes import thinned
from drivecap_ros.training.story.footage import Features

NAMES = (*alfred.ACTIONS, "Apple", "Mug")


def test_alfred_loads_and_the_original_files_give_the_same(data):
    splits = [alfred.read_trajectories(data / "alfred", split) for split in ("train", *alfred.VALIDATION)]
    assert sum(map(len, splits)) == 6574 + 251 + 255 - 7
    assert len(alfred.label_names(splits[0])) == 12 + 61
    originals = alfred.read_trajectories(data / "alfred", "raw")
    assert len(originals) == 7 and set(originals) <= {each for split in splits for each in split}


def test_the_trace_shows_actions_and_objects_but_not_subgoals():
    steps = [("MoveAhead_25", 0, "", 18), ("PickupObject", 1, "Mug", 6)]
    trajectory = alfred.Trajectory("task/trial", tuple(alfred.Step(*step) for step in steps), ("go", "take"))
    frames = alfred.trace(trajectory, NAMES, 0)
    assert frames[:, [0, 5, 13]].tolist() == [[1, 0, 0], [0.5, 0.5, 0.5]] and frames.sum() == 2.5
    assert trajectory.script().spans == ((0, 18), (18, 24))
    assert [np.flatnonzero(row).tolist() for row in trajectory.labels(NAMES)] == [[0], [5, 13]]
    merged = trajectory._replace(steps=tuple(step._replace(subgoal=0) for step in trajectory.steps))
    np.testing.assert_array_equal(alfred.trace(merged, NAMES, 0.5), alfred.trace(trajectory, NAMES, 0.5))


def test_the_trace_is_corrupted_at_the_stated_rate():
    trajectory = alfred.Trajectory("task/trial", (alfred.Step("MoveAhead_25", 0, "", 12),) * 2000, ("go",))
    share = alfred.trace(trajectory, NAMES, 0.2).mean(0)
    assert share[1:12].sum() == pytest.approx(0.2 * 11 / 12, abs=0.025)
    assert share[12:].sum() == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(
    ("split", "videos", "spans"), [("train", 10009, 37421), ("val_1", 4917, 17505), ("val_2", 4885, 17031)]
)
def test_all_of_activitynet_loads(data, split, videos, spans):
    scripts = activitynet.read_scripts(data / "activitynet" / f"{split}.json")
    assert (len(scripts), sum(len(script.spans) for script in scripts)) == (videos, spans)
    assert all(0 <= start <= end <= script.duration for script in scripts for start, end in script.spans)


def test_odd_spans_are_mended_and_missing_videos_left_out(tmp_path, caplog):
    entry = {
        "duration": 10,
        "timestamps": [[8, 12], [6, 4], [2, 2]],
        "sentences": ["Late.", " Back", "Empty"],
    }
    (tmp_path / "train.json").write_text(json.dumps({"v_a": entry, "v_gone": entry}))
    np.save(tmp_path / "v_a.npy", np.ones((5, 3)))
    (episode,) = activitynet.read_episodes(tmp_path, "train", Features(arrays="."))
    assert episode.script[2:] == (((2, 2), (4, 6), (8, 10)), ("empty", "back", "late"))
    assert snippets_of(episode.script.spans, 10, 5).argmax(1).tolist() == [1, 2, 4]
    assert episode.frames().shape == (5, 3) and "only 1 of 2" in caplog.text
    with pytest.raises(DrivecapError, match="none of the 2 annotated videos has footage"):
        activitynet.read_episodes(tmp_path, "train", Features(encoder="unused"))


@pytest.mark.parametrize("text", ["", "[]", '{"v": {"duration": 0}}', '{"v": {"duration": 1}}'])
def test_bad_files_are_named(tmp_path, text):
    for name in ("train.json", "train.jsonl.gz"):
        (tmp_path / name).write_text(text)
    with pytest.raises(DrivecapError, match=r"train\.json: not ActivityNet"):
        activitynet.read_scripts(tmp_path / "train.json")
    with pytest.raises(DrivecapError, match=r"train\.jsonl\.gz"):
        alfred.read_trajectories(tmp_path, "train")


def test_a_long_video_is_thinned_rather_than_cut():
    assert thinned(np.arange(9), 3).tolist() == [1, 4, 7] and thinned(np.arange(2), 3).tolist() == [0, 1]

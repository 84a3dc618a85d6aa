import cv2
import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story.features import FrameEncoder, pseudo_labels, read_arrays
from drivecap_ros.training.story import alfred
from drivecap_ros.training.story.footage import Features

pytestmark = pytest.mark.usefixtures("own_cache")


def test_the_papers_three_arrays_are_joined(tmp_path):
    for value, (part, width) in enumerate({"resnet200": 2048, "i3d.rgb": 1024, "i3d.flow": 1024}.items()):
        (tmp_path / part).mkdir()
        np.save(tmp_path / part / "v_a.mp4.npy", np.full((7, width), value, float))
    frames = read_arrays(tmp_path, "v_a")
    assert frames.shape == (7, 4096) and frames[0, [2047, 2048, 3072]].tolist() == [0, 1, 2]


@pytest.mark.parametrize("array", [np.array([[np.nan]]), np.zeros(3), np.zeros((0, 3)), np.array([[{}]])])
def test_unusable_arrays_are_refused(tmp_path, array):
    np.save(tmp_path / "v_a.npy", array)
    with pytest.raises(DrivecapError, match="cannot read the features of v_a"):
        read_arrays(tmp_path, "v_a")


def test_pseudo_labels_are_the_three_nearest():
    frames = np.array([[0.1, 0.5, 0.3, 0.0, 0.4]], np.float32)
    assert pseudo_labels(frames, np.eye(5, dtype=np.float32)).tolist() == [[False, True, True, False, True]]


def test_a_video_gives_a_frame_a_second_and_is_encoded_once(tiny, data, monkeypatch):
    video = data / "activitynet" / "v_ZNVhz7ctTq0.mp4"
    frames = FrameEncoder(tiny("siglip")).frames(video)
    assert len(np.unique(frames, axis=0)) == len(frames) == 14
    np.testing.assert_allclose(np.linalg.norm(frames, axis=1), 1, atol=1e-5)
    monkeypatch.setattr("drivecap_ros.story.pretrained.load", None)
    np.testing.assert_array_equal(FrameEncoder(tiny("siglip")).frames(video), frames)


def test_alfreds_pictures_give_frames_and_pseudo_labels(tiny, tmp_path):
    pictures = tmp_path / "train" / "task" / "trial" / "raw_images"
    pictures.mkdir(parents=True)
    for index in range(24):
        cv2.imwrite(str(pictures / f"{index:09}.jpg"), np.full((20, 20, 3), 10 * index, np.uint8))
    steps = alfred.Step("MoveAhead_25", 0, "", 12), alfred.Step("PickupObject", 1, "Mug", 12)
    trajectories = [alfred.Trajectory("task/trial", steps, ("walk", "take it"))]
    features = Features(encoder=tiny("siglip"), objects=("dog", "car", "child", "tree", "mug"))
    (episode,) = alfred.episodes_of(trajectories, tmp_path, ("Mug",), features, 0)
    assert episode.frames().shape == (2, 16)
    assert episode.labels[:, 0].tolist() == [False, True] and episode.labels[:, 1:].sum(1).tolist() == [3, 3]


def test_a_model_that_embeds_no_images_is_refused(tiny):
    with pytest.raises(DrivecapError, match="no CLIP-style model"):
        FrameEncoder(tiny("opt")).objects(["dog"])

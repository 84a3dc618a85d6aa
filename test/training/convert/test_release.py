import base64
import json

import cv2
import h5py
import numpy as np
import pytest

from drivecap_ros.training.clips import Clips
from tools import synthetic_adapt as synthetic

GOLDEN = synthetic.golden("preprocess")
GREYS = [cv2.imencode(".jpg", np.full((32, 56, 3), 5 * n, np.uint8))[1] for n in range(32)]


def publish(folder, segments, index=True):
    """Lays out (video, number, JPEGs, series) as the authors' test split."""
    for name in ("frame_tsv", "processed_video_info"):
        (folder / name).mkdir(parents=True)
    rows, captions = [], []
    for video, number, jpegs, series in segments:
        key = f"testing_{video}_{number:05d}"
        rows.append(
            b"\t".join([f"{number:05d}/{video}".encode(), b"{}", *map(base64.b64encode, jpegs)]) + b"\n"
        )
        captions.append(f"{key}\t{json.dumps([{'action': f'act {number}', 'justification': 'as it can'}])}\n")
        if series:
            with h5py.File(folder / "processed_video_info" / f"{key}.h5", "w") as file:
                file.update({name: series[name] for name in ("course", "speed")})
    table = folder / "frame_tsv" / "testing_32frames_img_size256.img.tsv"
    table.write_bytes(b"".join(rows))
    if index:
        np.savetxt(table.with_suffix(".lineidx"), np.cumsum([0, *map(len, rows)])[:-1], "%d")
    (folder / "testing.caption.tsv").write_text("".join(captions))
    return table


def test_pixels_are_those_of_the_authors_jpeg_route(tmp_path, convert, bags):
    frame = cv2.cvtColor(synthetic.clip(4, 1, 720, 1280)[0], cv2.COLOR_RGB2BGR)
    stored = cv2.imencode(".jpg", cv2.resize(frame, GOLDEN["frame"]["dataset"]["stored_size"]))[1]
    publish(tmp_path / "BDDX", [("a-b", 23662, [stored] * 32, None)])
    assert "ADAPT's TSV release" in convert(tmp_path / "BDDX")
    clip = Clips(bags, "test", 2)[0]
    assert (clip.id, clip.narration, clip.reasoning) == ("a-b_23662", "act 23662", "as it can")
    normalised = (clip.frames[1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = np.load(synthetic.GOLDEN / "preprocess.npz")["dataset"]
    # Two grey levels are left to the JPEG library.
    np.testing.assert_allclose(normalised.transpose(2, 0, 1)[:, ::7, ::7], expected, atol=2 / 255 / 0.224)


@pytest.mark.parametrize("index", [True, False])
def test_frames_and_control_targets_are_the_authors(tmp_path, convert, bags, index):
    valid, invalid = GOLDEN["control_targets"]
    publish(
        tmp_path / "BDDX", [("a", 7, GREYS, invalid), ("a", 8, GREYS, valid), ("a", 9, GREYS, None)], index
    )
    lengths = [{"id": 8, "sTime": 3, "eTime": 14}, {"id": 9, "sTime": 5, "eTime": 5}]
    (tmp_path / "BDDX" / "captions_BDDX.json").write_text(json.dumps({"annotations": lengths}))
    assert "1 converted with a segment without a signal file" in convert(tmp_path / "BDDX")
    for frames, expected in GOLDEN["stored_frame_indices"].items():
        for clip in Clips(bags, "test", int(frames), 8):
            assert (clip.frames[:, 0, 0, 0] / 5).round().tolist() == expected
    clips = Clips(bags, "test", 32, 8)
    assert [label.cut for label in clips.segments] == [(0, 8), (12, 23), (27, 29)]
    np.testing.assert_allclose(clips[1].signals.T, [valid["target_course"], valid["target_speed"]], atol=1e-3)
    # Where the authors train on -1, and on the turn to it and back, there is no target.
    speed = np.array(invalid["target_speed"])
    np.testing.assert_allclose(clips[0].signals[:, 1], np.where(speed < 0, np.nan, speed), atol=1e-3)
    assert np.nanmax(np.abs(clips[0].signals[:, 0])) < 1e-3
    assert np.isnan(clips[2].signals).all()


def test_a_damaged_row_costs_only_its_segment(tmp_path, convert, bags):
    broken = [*GREYS[1:], b"not a JPEG"]
    table = publish(
        tmp_path / "BDDX", [("a", n, jpegs, None) for n, jpegs in enumerate([broken, GREYS, GREYS])]
    )
    table.write_bytes(table.read_bytes()[:-3000])
    assert "2 left out of the segments" in convert(tmp_path / "BDDX")
    (clip,) = Clips(bags, "test", 4, 8)
    assert (clip.id, clip.frames[:, 0, 0, 0].tolist()) == ("a_00001", [0, 50, 105, 155])

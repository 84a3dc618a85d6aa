"""As a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from drivecap_ros import api
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.cli.main import main
from drivecap_ros.drive.pictures import centre_square
from drivecap_ros.drive.types import Frame, Window
from tools import synthetic_adapt as synthetic


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Two seconds, filmed with the phone on its side."""
    path = tmp_path_factory.mktemp("video") / "drive.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=10, width=128, height=72)
        stream.set_display_rotation(90)
        for image in synthetic.clip(1, 21, 72, 128):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode(None))
    return path


def test_a_video_and_then_a_warm_start_without_torch(video, small_bin, tmp_path):
    arguments = [
        "caption",
        str(video),
        "--model",
        str(small_bin),
        "--backend",
        "openvino",
        "--precision",
        "fp32",
    ]
    assert main([*arguments, "-o", str(tmp_path / "cold.jsonl")]) == 0
    records = [json.loads(line) for line in (tmp_path / "cold.jsonl").read_text().splitlines()]
    assert [record["t"] for record in records] == [0.5, 1, 1.5, 2]
    assert records[-1]["control"]["offsets"] == [-2, -1.4, -0.7, 0]
    for record, caption in zip(
        records,
        api.caption(video, captioner=Captioner(small_bin, backend="torch", precision="fp32")),
        strict=True,
    ):
        assert (record["narration"], record["reasoning"], record["evidence"]) == (
            caption.narration,
            caption.reasoning,
            [],
        )
        assert record["control"]["speed"] == pytest.approx(caption.control.speed, abs=1e-3)

    script = "import sys; from drivecap_ros.cli.main import main; main(); print('torch' in sys.modules)"
    command = [sys.executable, "-c", script, *arguments, "-o", tmp_path / "warm.jsonl"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.stdout == "False\n", result.stderr
    assert (tmp_path / "warm.jsonl").read_text() == (tmp_path / "cold.jsonl").read_text()


def test_a_whole_video_is_sampled_upright(video, small_bin):
    captioner = Captioner(small_bin, backend="torch")
    with av.open(str(video)) as container:
        images = [np.rot90(frame.to_ndarray(format="rgb24")) for frame in container.decode()]
    frames = tuple(Frame(index / 10, centre_square(images[index], 224)) for index in (0, 6, 13, 20))
    assert list(api.caption(video, whole=True, captioner=captioner)) == [
        captioner.caption(Window(2, frames, None))
    ]


def test_a_whole_bag_carries_its_measured_speed(demo_bag, small_bin):
    (caption,) = api.caption(demo_bag, whole=True, captioner=Captioner(small_bin, backend="torch"))
    assert caption.control.offsets[0] == pytest.approx(-caption.t)
    assert caption.speed is not None


@pytest.mark.parametrize(
    ("signals", "shown"), [(("course",), "estimated: "), (("speed",), "km/h"), ((), " s ")]
)
def test_a_model_without_both_signals(video, small_model, publish, tmp_path, capsys, signals, shown):
    path = publish(small_model(signals=signals), tmp_path / "checkpoint")
    (tmp_path / "log").mkdir()
    (tmp_path / "log" / "args.json").write_text(json.dumps({"signal_types": signals}))
    arguments = ["caption", str(video), "--model", str(path), "--backend", "torch", "--whole"]
    assert main(arguments) == 0
    line = capsys.readouterr().out
    assert shown in line and ("km/h" in line) == ("speed" in signals)
    assert main([*arguments, *(f"-o{tmp_path}/out.{ending}" for ending in ("jsonl", "csv", "mp4"))]) == 0


def test_the_window_length(video, small_bin, capsys):
    assert Captioner(small_bin, backend="torch", window_seconds=3).spec.frame_offsets == (-3, -2, -1, 0)
    assert main(["caption", str(video), "--model", str(small_bin), "--window", "0"]) == 1
    assert main(["caption", str(video), "--window", "3"]) == 1
    assert "only an adapt model" in capsys.readouterr().err


@pytest.mark.parametrize(("whole", "title"), [([], "Events"), (["--whole"], "The whole drive")])
def test_report(video, small_bin, tmp_path, whole, title):
    model = "--model", str(small_bin), "--backend", "torch"
    assert main(["caption", str(video), *model, *whole, "-o", str(tmp_path / "out.html")]) == 0
    page = (tmp_path / "out.html").read_text("utf-8")
    assert f"<h2>{title}" in page
    assert 'width="72" height="128" poster=' in page
    assert "<img" not in page


def test_a_batch_of_windows_says_what_single_ones_say(video, small_bin):
    one, three = (
        list(
            api.caption(video, captioner=Captioner(small_bin, backend="torch", precision="fp32", batch=batch))
        )
        for batch in (1, 3)
    )
    assert [(c.t, c.narration, c.reasoning) for c in three] == [(c.t, c.narration, c.reasoning) for c in one]
    np.testing.assert_allclose(*([c.control.speed for c in each] for each in (one, three)), atol=1e-4)

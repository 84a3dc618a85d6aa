import math
import os
import re
import shutil
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.cli.main import main
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Evidence, Kind, MotionSample, RawFrame
from drivecap_ros.outputs.report.events import events_of, illustrated
from drivecap_ros.outputs.report.footage import quality_for, read_footage
from drivecap_ros.outputs.report.page import MAX_SECONDS, write_report
from drivecap_ros.outputs.report.plots import Gauges, Trace
from drivecap_ros.outputs.spans import Span
from drivecap_ros.outputs.video import OverlayVideo
from drivecap_ros.sources.recording import open_recording


def test_page_has_the_video_and_the_facts_and_no_path(drive, spans, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.mp4")
    shutil.copy(drive, path)
    with open_recording(path, drive.with_suffix(".csv")) as recording:
        write_report(tmp_path / "out.html", recording, spans)
    page = (tmp_path / "out.html").read_text("utf-8")
    video = b"".join(map(b64decode, re.findall('octet-stream">([^<]*)</script>', page)))
    assert "<h1>caf?.mp4</h1>" in page
    assert not re.search(f"{tmp_path.name}|private-folder|drivecap-", page + video.decode("latin-1"))
    assert re.findall("<dd>(.*)</dd>", page) == ["10 s", "≥ 34 m", "≥ 36 km/h"]
    with av.open(BytesIO(video)) as container:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    boxed = [(frame[..., 0] - frame[..., 2]).max() > 80 for frame in frames]
    assert (len(frames), boxed[20], boxed[40], boxed[80]) == (100, False, True, False)


def test_too_long_a_drive_is_refused_before_the_model_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with OverlayVideo("long.mp4") as video:
        for minute in range(121):
            video.write(60 * minute, np.zeros((16, 16, 3), np.uint8), None)
    assert main(["caption", "long.mp4", "-o", "out.html", "--model", "absent"]) == 1
    assert "lasts 2 h 1 min, and an .html report holds at most 2 h;" in capsys.readouterr().err
    assert os.listdir() == ["long.mp4"]


class Frames(list):
    """A recording of these frames."""

    def read(self, select):
        return self


def test_video_of_noise_keeps_to_the_budget_of_a_long_drive(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (7, 90, 160, 3), np.uint8)
    frames = Frames(RawFrame(k / 30, lambda k=k: noise[k % 7]) for k in range(900))
    read_footage(frames, [], MAX_SECONDS, [], tmp_path / "out.mp4", lambda t: None)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert container.streams.video[0].frames == pytest.approx(5 * 30, abs=1)
    assert 8 * (tmp_path / "out.mp4").stat().st_size < (30 + 4) * quality_for(MAX_SECONDS).bit_rate


def test_faulty_frames_do_not_shift_the_video(tmp_path):
    def load(t):
        if t in (0, 2):
            raise DrivecapError("a faulty frame")
        return np.zeros((32, 32, 3), np.uint8)

    frames = Frames(RawFrame(t, lambda t=t: load(t)) for t in range(5))
    footage = read_footage(frames, [], 5, [2, 3.5, 4], tmp_path / "out.mp4", lambda t: None)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert [frame.time for frame in container.decode(video=0)] == [0, 3, 4]
    assert list(footage.stills) == [3.5, 4]


def test_events_part_at_a_change_and_at_a_gap(spans):
    events = events_of([*spans, Span(20, 21, spans[-1].caption)])
    assert [(event.start, event.end) for event in events] == [(0, 3), (3, 6.5), (6.5, 10), (20, 21)]


def test_rare_evidence_is_shown_and_common_evidence_is_spread(caption):
    kinds = [Kind.PEDESTRIAN if k == 77 else Kind.RED_LIGHT for k in range(100)]
    spans = [
        Span(2 * k, 2 * k + 1, replace(caption, evidence=(Evidence(kind, 1),)))
        for k, kind in enumerate(kinds)
    ]
    assert [event.start for event in illustrated(events_of(spans), 4)] == [0, 66, 132, 154]


@given(st.lists(st.tuples(st.sampled_from([0.25, 1, 2, 2.5, 30]), st.floats(-50, 50)), min_size=1))
def test_thinning_keeps_every_gap_and_extreme(steps):
    trace, t, stretches = Trace(duration=20_000), 0, []
    for step, value in steps:
        t += step
        if step > 2 or not stretches:
            stretches.append([])
        stretches[-1].append((t, value))
        trace.add(t, value)
    for line, stretch in zip(trace.lines(), stretches, strict=True):
        assert line == sorted(set(line) & set(stretch))
        assert (line[0], line[-1]) == (stretch[0], stretch[-1])
        for extreme in min, max:
            assert extreme(value for _, value in line) == extreme(value for _, value in stretch)


def test_long_trace_is_thinned():
    trace = Trace(MAX_SECONDS)
    for k in range(5 * MAX_SECONDS):
        trace.add(k / 5, math.sin(k))
    assert 4000 < len(trace.lines()[0]) <= 8002


@pytest.mark.parametrize(
    "sample",
    [
        lambda t: MotionSample(t, 5, heading=math.remainder(3 + t, math.tau)),
        lambda t: MotionSample(t, 5, yaw_rate=0, heading=math.remainder(3 + t, math.tau)),
        lambda t: MotionSample(t, 5, yaw_rate=1),
        lambda t: MotionSample(t, 5, yaw_rate=1, heading=0),
    ],
)
def test_heading_comes_from_what_was_filled_and_starts_at_zero(sample):
    gauges = Gauges(10)
    for k in range(-10, 120):
        gauges.add(sample(k / 10))
    plot = gauges.heading_plot()
    ((first, *_, last),) = plot.lines
    assert (first, last) == ((0, 0), (10, 573))
    assert list(plot.ticks) == [810, 540, 270, 0]


def test_standing_car_has_an_axis_and_no_heading():
    gauges = Gauges(10)
    for t, speed in enumerate([0, math.nan, 0]):
        gauges.add(MotionSample(t, speed))
    assert (gauges.speed_plot().lines, list(gauges.speed_plot().ticks)) == ([[(0, 0), (2, 0)]], [10, 0])
    assert gauges.heading_plot() is None

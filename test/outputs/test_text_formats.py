import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from drivecap_ros.drive.types import Box, Evidence, Kind
from drivecap_ros.outputs.spans import caption_at, spans_of
from drivecap_ros.outputs.subtitles import cues_of, write_srt, write_vtt
from drivecap_ros.outputs.tables import write_csv, write_jsonl
from drivecap_ros.outputs.timeline import timeline_line


def written(writer, content):
    file = io.StringIO(newline="")
    writer(file, content)
    return file.getvalue()


def test_jsonl_has_exactly_the_contract_fields(caption):
    bare = replace(caption, control=None, evidence=(Evidence(Kind.CLEAR_ROAD, 0.5),))
    first, second = map(json.loads, written(write_jsonl, [("drive.mp4", caption), ("b", bare)]).splitlines())
    assert first == {
        "source": "drive.mp4",
        "t": 12.5,
        "action": "slowing",
        "narration": "the car slows down",
        "reasoning": "because the light is red",
        "confidence": 0.83,
        "evidence": [{"kind": "red_light", "score": 0.97, "box": [0.49, 0.14, 0.51, 0.21]}],
        "control": {"offsets": [0.5, 1.0], "speed": [3.1, 1.9], "heading_change": [0.0, -0.1]},
    }
    assert (second["control"], second["evidence"]) == (
        None,
        [{"kind": "clear_road", "score": 0.5, "box": None}],
    )


def test_csv(caption):
    assert written(write_csv, [("=a.mp4", caption)]).splitlines()[1] == (
        "'=a.mp4,12.5,slowing,the car slows down,because the light is red,0.83,red_light,4.0,1.0,1.9,-0.1"
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text('=+-@;,"\t\r\n a'))
def test_csv_text_is_never_a_formula(caption, text):
    table = written(write_csv, [(text, replace(caption, narration=text, reasoning=text, control=None))])
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(table, newline=""), delimiter=separator)
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)


def test_timeline_line(caption):
    assert timeline_line(caption) == (
        "  12.5 s  the car slows down because the light is red  [14 km/h; in 1 s: 7 km/h, 6 deg right]"
    )
    assert (
        timeline_line(replace(caption, reasoning="", control=None, speed=None))
        == "  12.5 s  the car slows down"
    )


def test_subtitles_merge_equal_text_but_not_across_a_gap(caption):
    texts = {0.5: "a", 1.0: "a", 1.5: "b", 3661.0: "b"}
    captions = [replace(caption, t=t, narration=text, reasoning="") for t, text in texts.items()]
    assert written(write_srt, cues_of(spans_of(captions, 2, 3661.25))) == (
        "1\n00:00:00,000 --> 00:00:01,500\na\n\n"
        "2\n00:00:01,500 --> 00:00:03,500\nb\n\n"
        "3\n01:01:01,000 --> 01:01:01,250\nb\n\n"
    )


def test_subtitle_text_stays_text(caption):
    spans = spans_of([replace(caption, t=0.5, narration="<b>a & b\n\n--> {\\an8}", reasoning="")], 2, 1)
    assert written(write_vtt, cues_of(spans)) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n&lt;b&gt;a &amp; b --&gt; {\\an8}\n\n"
    )
    assert not set(written(write_srt, cues_of(spans)).splitlines()[2]) & set("<>{}")


def test_boxes_follow_their_object_between_captions(caption):
    def later(box):
        return replace(caption, t=13.0, evidence=(Evidence(Kind.RED_LIGHT, 0.9, box),))

    (span,) = spans_of([caption], 2, 20)
    near, far = later(Box(0.51, 0.1, 0.55, 0.19)), later(Box(0.1, 0.1, 0.12, 0.2))
    assert caption_at(12.75, span, near).evidence[0].box == pytest.approx((0.5, 0.12, 0.53, 0.2))
    assert caption_at(12.6, span, far) == caption
    assert caption_at(12.9, span, far).evidence[0].box is None
    assert caption_at(3, span, near).evidence[0].box is None

import contextlib
import csv
import io
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.captions import read_captions

STOPS, GOES = "The car stops,because the light is red", "The car moves off,as the road is clear"
CLEAN = f"start,end,narration,reasoning\n0,2.5,{STOPS}\n2.5,65,{GOES}\n"
EXPECTED = [(0, 2.5, *STOPS.split(",")), (2.5, 65, *GOES.split(","))]
NOON = 1714564800


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("captions") / "table.csv"

    def read_text(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return [astuple(annotation) for annotation in read_captions(path, **options)]

    return read_text


def timed(header, *times):
    return f"{header},action,justification\n{times[0]},{times[1]},{STOPS}\n{times[2]},{times[3]},{GOES}\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "My drive, start to end\n\n" + CLEAN.replace("\n", "\n,,,\n") + "Total: two captions\n",
        CLEAN.replace("reasoning\n", "reasoning\ns,s,text,text\n"),
        CLEAN.replace("car stops,", 'car  stops ,"').replace(" is red", '\nis red"'),
        f"START,END,What,Why\n2.5,65,{GOES}\n0,2.5,{STOPS}\n2.5,65,{GOES}\n70,80,,\n",
        f"Video,Narration,Reason,From,To\na.mp4,{STOPS},0,2.5\na.mp4,{GOES},2.5,65\n",
        timed("start_s,duration_s", 0, 2.5, 2.5, 62.5),
        f"start,end,action,caption,reason\n0,2.5,stopped,{STOPS}\n2.5,65,moving,{GOES}\n",
        timed("time,length", 0, 2.5, 2.5, 62.5),
        timed("Start Time (ms),End Time (ms)", 0, 2500, 2500, 65000),
        timed("t_start,t_end", "0:00", "0:02.5", "0:02.5", "1:05"),
        timed("begin (mm:ss),stop (mm:ss)", 0, 2.5, 2.5, "1:05"),
        timed("startTime,endTime", "00:00:00.000", '"00:00:02,500"', "00:00:02.500", "00:01:05.000"),
        "start;end;caption\n0;2,5;The car stops because the light is red\n"
        "2,5;65;The car moves off, as the road is clear\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == read(text, start=NOON, duration=66) == EXPECTED


@pytest.mark.parametrize(
    "times",
    [
        [NOON + t for t in (0, 2.5, 2.5, 65)],
        [round((NOON + t) * 1000) for t in (0, 2.5, 2.5, 65)],
        [f"2024-05-01T14:{t}+02:00" for t in ("00:00", "00:02.5", "00:02.5", "01:05")],
        [f"12:{t}" for t in ("00:00", "00:02.5", "00:02.5", "01:05")],
    ],
)
def test_clock_times_need_the_recordings_start(read, times):
    assert read(timed("start,end", *times), start=NOON, duration=66) == EXPECTED
    with pytest.raises(DrivecapError, match=r"has no clock|do not overlap"):
        read(timed("start,end", *times), duration=66)
    with pytest.raises(DrivecapError, match="do not overlap"):
        read(timed("start,end", *times), start=NOON + 3600, duration=66)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["The car\u2019s speed drops", "A 90° turn", "It stops at a café \u2013 twice"]
)
def test_encodings(read, encoding, text):
    assert read(f"start,end,action\n0,1,{text}\n", encoding) == [(0, 1, text.replace("\u2019", "'"), "")]


@given(st.text("ab éß°µ€→日½", min_size=1, max_size=12).map(str.split).filter(bool).map(" ".join))
def test_any_text_in_utf_8_is_read_as_that(read, text):
    assert read(f"start,end,action\n0,1,{text}\n") == [(0, 1, text, "")]


def test_a_missing_reason_is_empty(read):
    assert read("start,end,action,reason\n0,1,It stops,n/a\n1,2,It goes\n") == [
        (0, 1, "It stops", ""),
        (1, 2, "It goes", ""),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,narration\n0,It stops\n", "no end column"),
        ("start,end,reason\n0,1,red\n", "no narration column"),
        ("start,end,action\n0,1,\n", "no row has a narration"),
        ("start,end,action\n0,1,It stops, then goes\n", "line 2 has more cells.*quotes"),
        ('start,end,action\n0,1,"It stops\n1,2,It goes\n', "quote that is not closed"),
        ("start,end,action\n0,1,a\n,,b\n2,3,c\n", "line 3: .* is no time, but the row has a caption"),
        ("start,end,action\n0,1,a\n,,b\n", "line 3: .* is no time, but the row has a caption"),
        ("start,end,action\n0,1,a\nsoon,2,b\n", "line 3: 'soon'"),
        ("video,start,end,action\na,0,1,x\nb,0,1,y\n", "names 2 videos"),
        (timed("start,end", 0, 1, 5, 4), "line 3: '4' .* end before the start"),
        (timed("start_frame,end_frame", 0, 30, 30, 60), "'start_frame' has an unknown unit"),
        (timed("start,end", 0, 2500, 2500, 65000), "seconds or milliseconds"),
        (timed("start,end", 0, 150, 150, 300), "mostly do not overlap"),
        (timed("start,end", *["00:00:01:15"] * 4), "is not a time"),
    ],
)
def test_ambiguous_tables_are_refused(read, text, cause):
    with pytest.raises(DrivecapError, match=f"table.csv: .*{cause}"):
        read(text, duration=66)


WORDS = st.lists(st.sampled_from(["car", "1,5", 'a"b', "x;y", "|", "é", "=2", "#", "start"]), max_size=4)
SENTENCES = WORDS.map(lambda words: " ".join(["The", *words]))


@given(
    st.lists(st.tuples(st.integers(1, 999), SENTENCES, SENTENCES), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(4)),
    st.booleans(),
)
def test_any_saving_of_any_captions(read, rows, dialect, quoting, order, stopwatch):
    def written(t):
        return (f"{t // 60:.0f}:{t % 60:04.1f}" if stopwatch else f"{t:.1f}").replace(".", dialect[1])

    captions = [(k * 30, (k * 300 + tenths) / 10, said, why) for k, (tenths, said, why) in enumerate(rows)]
    cells = [(written(start), written(end), said, why) for start, end, said, why in reversed(captions)]
    text = io.StringIO()
    csv.writer(text, delimiter=dialect[0], quoting=quoting).writerows(
        [row[position] for position in order] for row in [("start", "end", "action", "reason"), *cells]
    )
    assert read(text.getvalue()) == captions


CELLS = st.sampled_from(["", "1", "2", "-1", "1e999", "0:01", "2024-05-01T12:00", "x", '"', "nan", "#"])


@given(st.lists(st.lists(CELLS, max_size=4), max_size=6))
def test_any_cells_give_captions_or_a_message(read, rows):
    with contextlib.suppress(DrivecapError):
        captions = read("\n".join(["start,end,action", *map(",".join, rows)]))
        assert all(start <= end and said for start, end, said, _ in captions)

import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.destinations import check_outputs
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.signals import read_signals

CLEAN = "t,speed_mps,course_deg\n0,10,90\n0.5,12.5,45\n1,15,0\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("signals") / "table.csv"

    def read_text(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_signals(path)

    return read_text


def timed(*times, title="time"):
    return f"{title};speed_mps;course_deg\n{times[0]};10;90\n{times[1]};12.5;45\n{times[2]};15;0\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "# " + CLEAN.replace(",", "   "),
        "Time and speed of my drive\nsep=,\n\n" + CLEAN.replace("\n", "\n,,\n") + "Average,12.5,45\n",
        't,speed_mps,course_deg\n0,10,90\n"0,5","12,5",45\n1,15,0\n',
        "t,speed_mps,course_deg\n1,15,0\n0,10,90\n0.5,12.5,45\n0,10,90\n",
        "t,speed_mps,course_deg\n0,10,\n0,,90\n0.5,12.5,45\n1,15,0\n",
        "Time [ms],GPS Speed (km/h),Heading (°)\n0,36,90\n500,45,45\n1000,54,0\n",
        "time,speed,bearing\ns,km/h,deg\n0,36,90\n0.5,45,45\n1,54,0\n",
        "t_s,speed_mps,course_deg\n[s],[m/s],[°]\n0,10,90\n0.5,12.5,45\n1,15,0\n",
        "SECONDS,SPEED_MPH,YAW_DEG\n0,22.3694,0\n0.5,27.9617,45\n1,33.554,90\n",
        "timeMs;speedKmh;yawRad\n0;36;0\n500;45;0,7854\n1.000;54;1,5708\n",
        "time,seconds_elapsed,speedAccuracy,speed,bearing\n9,0,1,10,90\n9,0.5,1,12.5,45\n9,1,1,15,0\n",
        "time;speed;course\n0s;36 km/h;90°\n0,5s;45 km/h;45°\n1s;54 km/h;0°\n",
        "Device Time,KPH,Direction (°)\n0,36,90\n0.5,45,45\n1,54,0\n",
        "%time,field.twist.twist.linear.x,hdg\n0,10,90\n0.5,12.5,45\n1,15,0\n",
        "Note,t,vEgo,course_deg\nstart,0,10,90\n,0.5,12.5,45\nend,1,15,0\nMean,,12.5,45\n",
        timed(1714564800, 1714564800.5, 1714564801),
        timed(1714564800000, 1714564800500, 1714564801000, title="timestamp"),
        timed(1714564800000000000, 1714564800500000000, 1714564801000000000),
        timed("2024-05-01T23:59:59.5Z", "2024-05-02T00:00:00Z", "2024-05-02 02:00:00.5+02:00"),
        timed("01/02/2024 11:59:59.5 PM", "02/02/2024 12:00:00 AM", "02/02/2024 12:00:00.5 AM"),
        timed("23:59:59,5", "00:00:00", "00:00:00,5"),
        timed(*(f"2024-05-01T12:00:{t}-07:00" for t in ("00", "00.5", "01"))),
        timed(20240501235959.5, 20240502000000, 20240502000000.5),
        timed(*(f"Wed May 01 12:00:{t} GMT+02:00 2024" for t in ("00", "00.5", "01"))) + "Total;37.5\n",
        timed("0:00", "0:00.5", "0:01"),
    ],
)
def test_tables_as_people_save_them(read, text):
    values = [value for sample in read(text) for value in (sample.t, sample.speed, sample.heading)]
    assert values == pytest.approx([0, 10, 0, 0.5, 12.5, math.pi / 4, 1, 15, math.pi / 2], abs=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN.replace("course_deg", "course (°)"), encoding) == read(CLEAN)


def test_yaw_rate_and_speed_alone(read):
    assert read("t,speed_mps,Yaw rate (°/s)\n0,1,18\n1,1,18\n")[0].yaw_rate == pytest.approx(math.pi / 10)
    assert [(s.speed, s.heading) for s in read("t,speed_mps\n0,-1\n1,-2\n")] == [(-1, None), (-2, None)]


def test_invalid_fixes_are_missing_not_north_or_reversing(read):
    samples = read("t,speed_mps,course_deg\n0,-1,-1\n1,0,0\n2,5,-1\n3,5,90\n4,n/a,\n")
    assert [(s.speed, s.heading) for s in samples] == [
        (None, None),
        (0, None),
        (5, None),
        (5, 0),
        (None, None),
    ]


def test_assumed_units_are_announced(read, caplog):
    read("t,speed_mps,course\n0,1,90\n1,1,90\n")
    assert "'course' is read as degrees clockwise" in caplog.text
    read("t,speed_mps,heading_rad\n0,1,1\n1,1,1\n")
    assert "'heading_rad' is read as clockwise" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("t,speed_mps\n", "no rows"),
        ("0,10,90\n1,12,45\n", "no header"),
        ("t,altitude\n0,1\n", "no speed column"),
        ("t,speed (furlongs)\n0,1\n1,1\n", "'speed .furlongs.' has an unknown unit"),
        ("t,speed_mps,course_gon\n0,1,1\n1,1,1\n", "'course_gon' has an unknown unit"),
        ("t,speed_mps\ns,km/h\n0,1\n1,1\n", "unknown unit"),
        ("t,speed\n0,100\n1,100\n", "names no unit.*speed_kmh.*--speed-unit"),
        ("t,speed_mps\n0,1\n1,200\n", "line 3: '200' .* too fast for a car"),
        ("t,speed_mps,yaw\n0,30,0\n1,30,1\n2,30,2\n3,30,3\n", "degrees or radians"),
        ("t,speed_mps,yaw_rate\n0,30,1\n1,30,1\n", "too fast for rad/s"),
        ("t,speed_mps\n2024-05-01 12:00:00,1\n12:00:01,1\n", "line 3: .* has no date"),
        ("t,speed_mps,heading\n0,5,1\n1,5,2\n", "degrees or radians"),
        ("t,speed_mps,yaw\n0,5,100\n1,5,200\n", "degrees or radians"),
        ("time,speed_mps\n0,5\n100,5\n", r"write 'time \(ms\)'"),
        ("time,speed_mps\n45413.5,5\n45413.50001,5\n", "day number"),
        ("t,gps_speed,wheel_speed\n0,1,2\n1,1,2\n", "several columns give the speed"),
        ("t,speed_mps\n0,1\n1,fast\n2,1\n", "line 3: 'fast' in the column 'speed_mps' is not a number"),
        ("t,speed_mps\n0,0,10,5\n", "line 2 has more cells"),
        ('t,speed_mps\n0,"1,234"\n1,"2,345"\n', "decimal or a thousands comma"),
        ("t,speed_mps\n0,1\n1,1\n0,9\n1,9\n", "lines 2 and 4 give different values"),
        ("time_ms,speed_mps\n1714564800,1\n1714564800.5,1\n", "Unix time in another unit"),
        ("t,speed_mps\n0,1 mph\n1,1 mph\n", "unknown unit"),
        ("t,speed_mps\n0,-1\n1,-1\n", "valid speed"),
    ],
)
def test_ambiguous_tables_are_refused(read, text, cause):
    with pytest.raises(DrivecapError, match=f"table.csv: .*{cause}"):
        read(text)


@given(
    st.lists(st.integers(0, 60_000), min_size=2, max_size=20),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    st.randoms(),
)
def test_any_saving_of_any_speeds(read, speeds, dialect, random):
    rows = [f"{k / 2}\t{speed / 1000:.3f}" for k, speed in enumerate(speeds)]
    random.shuffle(rows)
    text = "\n".join(["t\tspeed_mps", *rows]).replace(".", dialect[1]).replace("\t", dialect[0])
    assert [sample.speed for sample in read(text)] == [speed / 1000 for speed in speeds]


@given(
    st.lists(
        st.lists(st.sampled_from(["", "1", "2", "-1", "1e999", "0:01", "x", '"', "nan", "#"]), max_size=4)
    )
)
def test_any_cells_give_samples_or_a_message(read, rows):
    with contextlib.suppress(DrivecapError):
        assert len(read("\n".join(["t,speed_mps,course", *map(",".join, rows)]))) >= 2


def test_size_is_limited(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(65_000_000)
    with pytest.raises(DrivecapError, match="the limit is 64 MB"):
        read_signals(tmp_path / "big.csv")


def test_real_logs(data):
    assert {path.stem: len(read_signals(path)) > 300 for path in (data / "signals").glob("*.csv")} == {
        "comma2k19_example": True,
        "iphone_austin": True,
        "kitti_odom_07": True,
    }


def motion_times(video, **options):
    with open_recording(video, **options) as recording:
        return [item.t for item in recording if hasattr(item, "speed")]


def test_table_beside_a_video_is_its_default_unless_it_holds_captions(make_video):
    video = make_video()
    video.with_suffix(".csv").write_text(CLEAN)
    assert motion_times(video) == [0, 0.5, 1]
    assert motion_times(video, motion=False) == []
    for header in "source,t,action,narration,reasoning,speed_mps", "Start;End;Action;Justification":
        video.with_suffix(".csv").write_text(f"{header}\n")
        assert motion_times(video) == []


def test_labels_beside_a_video_are_never_replaced(make_video):
    video = make_video()
    video.with_suffix(".csv").write_text("start,end,action\n0,1,It stops\n")
    with pytest.raises(DrivecapError, match="would replace"):
        check_outputs([video.with_suffix(".csv")], [video], None)


def test_times_must_overlap_the_video(make_video):
    video = make_video()
    video.with_suffix(".csv").write_text(timed(100, 100.5, 101))
    with pytest.raises(DrivecapError, match=r"from 100\.0 to 101\.0 s.*do not overlap"):
        motion_times(video)
    assert motion_times(video, signals_offset=100) == [0, 0.5, 1]
    video.with_suffix(".csv").write_text(timed(-50, -49.5, -49) + "50;1;0\n50.5;1;0\n")
    with pytest.raises(DrivecapError, match=r"no speed for 0 to 3\.0 s"):
        motion_times(video)


def test_clock_times_are_matched_only_when_the_lengths_agree(make_video):
    video = make_video()
    video.with_suffix(".csv").write_text(timed("12:00:00", "12:00:01", "12:00:03"))
    assert motion_times(video) == [0, 1, 3]
    video.with_suffix(".csv").write_text("time,speed_mps\n" + "".join(f"12:00:{k:02},5\n" for k in range(60)))
    with pytest.raises(DrivecapError, match="--signals-offset"):
        motion_times(video)
    assert motion_times(video, signals_offset=20)[0] == -20

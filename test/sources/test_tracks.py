"""GPX, tables with positions, and what establishes the unit of a speed."""

import math
from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.signals import read_signals

NOON = 1714564800
UNITS = {"m/s": 1, "km/h": 3.6, "mph": 2.23694, "knots": 1.94384}
GARMIN = 'xmlns:g="http://www.garmin.com/xmlschemas/TrackPointExtension/v2"'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracks")

    def read_text(text, **options):
        path = folder / ("track.gpx" if "<" in text else "table.csv")
        path.write_text(text)
        return read_signals(path, **options)

    return read_text


def degrees(position, origin=(48.0, 11.0)):
    """Latitude and longitude of east + i north in metres."""
    latitude = origin[0] + position.imag / 111_195
    longitude = origin[1] + position.real / 111_195 / math.cos(math.radians(origin[0]))
    return f"{latitude:.8f}", f"{math.remainder(longitude, 360):.8f}"


def gpx(positions, version="1.1", inside="", origin=(48.0, 11.0)):
    points = "".join(
        '<trkpt lat="{}" lon="{}">'.format(*degrees(position, origin))
        + f"<time>{datetime.fromtimestamp(NOON + t, timezone.utc):%Y-%m-%dT%H:%M:%SZ}</time>{inside}</trkpt>"
        for t, position in enumerate(positions)
    )
    namespace = f"http://www.topografix.com/GPX/{version.replace('.', '/')}"
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="{version}" xmlns="{namespace}" {GARMIN}>'
        f"<trk><trkseg>{points}</trkseg></trk></gpx>"
    )


EAST = [10.0 * t for t in range(4)]


@pytest.mark.parametrize(
    ("version", "inside", "speed", "heading"),
    [
        ("1.0", "", 10, 0),
        ("1.1", "", 10, 0),
        ("1.0", "<course>89</course><speed>10.2</speed>", 10.2, 1),
        ("1.1", "<extensions><speed>36.72</speed></extensions>", 10.2, 0),
        (
            "1.1",
            "<extensions><g:T><g:speed>10.2</g:speed><g:course>89</g:course></g:T></extensions>",
            10.2,
            1,
        ),
    ],
)
def test_gpx_versions(read, version, inside, speed, heading):
    last = read(gpx(EAST, version, inside))[-1]
    assert (last.t, last.speed, math.degrees(last.heading)) == pytest.approx((3, speed, heading), abs=0.01)


@given(st.floats(2, 60), st.floats(-3, 3), st.floats(-70, 70), st.sampled_from([0, -97.7, 179.9999]))
def test_any_straight_drive_anywhere(read, speed, heading, latitude, longitude):
    positions = [t * speed * np.exp(1j * heading) for t in range(1, 6)]
    last = read(gpx(positions, origin=(latitude, longitude)))[-1]
    assert (last.speed, last.heading) == pytest.approx((speed, heading), abs=0.02)


@pytest.mark.parametrize("jitter", [0, 0.3, 1.0])
def test_a_standing_receiver_has_no_speed_and_no_course(read, jitter):
    noise = np.random.default_rng(0).normal(0, jitter, (60, 2)) @ [1, 1j]
    samples = read(gpx([*(noise + 5), *(5 + 0.75 * t**2 for t in range(1, 8))]))
    assert sum((sample.speed, sample.heading) != (0, None) for sample in samples[3:60]) <= jitter
    assert (samples[-1].speed, samples[-1].heading) == pytest.approx((9.75, 0), abs=0.01)


def test_a_jump_of_the_fix_is_no_speed(read):
    speeds = [sample.speed for sample in read(gpx([0, 10, 20, 900, 40, 50, 60]))]
    assert speeds == pytest.approx([None, 10, 10, None, None, 10, 10], abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (gpx(EAST)[:300], "not a whole GPX"),
        (gpx(EAST).replace("time>", "name>"), "no track point has a time"),
        (gpx(EAST).replace('lat="48', 'lat="x'), "not a whole GPX"),
        (gpx(EAST, "1.0", "<speed>500</speed>"), "point 1: '500.0' .* too fast"),
        ("<" * 17_000_000, "the limit is 16 MB"),
    ],
    ids=range(5),
)
def test_faulty_gpx(read, text, cause):
    with pytest.raises(DrivecapError, match=f"track.gpx: .*{cause}"):
        read(text)


def test_gpx_beside_a_video_is_its_default(make_video):
    video = make_video(setup=lambda s: s.container.metadata.update(creation_time="2024-05-01T12:00:20Z"))
    video.with_suffix(".gpx").write_text(gpx(EAST))
    with open_recording(video) as recording:
        assert [item.speed for item in recording if hasattr(item, "speed")][-1] == pytest.approx(10, abs=0.01)
    video.with_suffix(".gpx").write_text(gpx(range(0, 600, 10)))
    with pytest.raises(DrivecapError, match=r"--signals-offset \(20\.0, if"), open_recording(video):
        pass


def test_positions_alone_give_speed_even_if_a_fast_log_repeats_them(read):
    rows = [f"{k / 10},{','.join(degrees(12j * (k // 10)))}" for k in range(50)]
    samples = [s for s in read("\n".join(["t,Lat,Lon", *rows])) if s.speed is not None]
    assert [(s.t, round(s.speed, 2), round(s.heading, 2)) for s in samples] == [
        (t, 12, 1.57) for t in (1, 2, 3, 4)
    ]


@given(st.sampled_from([1, 5, 10, 20, 25]))
def test_every_fix_after_the_first_second_has_a_speed(read, rate):
    rows = [f"{k / rate},{','.join(degrees(12j * k / rate))}" for k in range(6 * rate)]
    speeds = [sample.speed for sample in read("\n".join(["t,lat,lon", *rows]))[rate:]]
    assert speeds == pytest.approx([12] * 5 * rate, abs=0.01)


@given(st.floats(3, 50), st.sampled_from(list(UNITS)), st.sampled_from(["latitude,longitude", "x,y"]))
def test_positions_establish_any_unit(read, speed, unit, axes):
    places = [f"{t * speed},5" if axes == "x,y" else ",".join(degrees(t * speed)) for t in range(5)]
    rows = [f"{t},{speed * UNITS[unit]:.4f},{place}" for t, place in enumerate(places)]
    assert read("\n".join([f"t,speed,{axes}", *rows]))[0].speed == pytest.approx(speed, abs=0.01)


def turning(speed, radius):
    return "t,speed,course\n" + "".join(
        f"{t},{speed},{math.degrees(t * speed / radius):.1f}\n" for t in range(8)
    )


@pytest.mark.parametrize(
    ("text", "speed"),
    [(turning(3, 6), 3), ("t,speed\n0,180\n1,180\n", 50), ("t,speed\n0,0\n1,0\n", 0)],
    ids=["too tight a turn for the others", "too fast for the others", "standing"],
)
def test_physics_can_leave_one_unit(read, text, speed):
    assert read(text)[0].speed == pytest.approx(speed)


def test_an_ambiguous_speed_needs_its_unit_and_the_header_outranks_the_option(read):
    with pytest.raises(
        DrivecapError, match="rename it speed_mps, speed_kmh or speed_mph, or give --speed-unit"
    ):
        read(turning(36, 200))
    assert read(turning(36, 200), speed_unit="km/h")[0].speed == pytest.approx(10)
    assert read("t,speed_mps\n0,36\n1,36\n", speed_unit="km/h")[0].speed == 36


@pytest.mark.parametrize("unit", ["m/s", "km/h", "mph"])
def test_no_real_log_is_misread_without_its_unit(read, data, unit):
    for path in [*(data / "signals").glob("*.csv"), *(data / "drives").glob("*.csv")]:
        t, speed, course = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
        rows = map("{},{:.3f},{}".format, t, speed * UNITS[unit], course)
        try:
            top = max(sample.speed or 0 for sample in read("\n".join(["t,speed,course_deg", *rows])))
        except DrivecapError as error:
            assert "names no unit" in str(error)
        else:
            assert top == pytest.approx(speed.max(), abs=0.01)

import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from drivecap_ros.cli.main import main
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.sources.can import CanDecoder, CanSignals
from drivecap_ros.sources.recording import open_recording

pytest.importorskip("cantools")

DBC = """VERSION ""
BO_ 256 Wheels: 4 ECU
 SG_ Speed : 0|16@1+ (0.01,0) [0|300] "km/h" ECU
 SG_ Pulses : 16|8@1+ (1,0) [0|0] "ticks" ECU
 SG_ Bare : 24|8@1+ (1,0) [0|0] "" ECU
BO_ 2147483904 Cluster: 2 ECU
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" ECU
 SG_ Speed m1 : 8|8@1+ (1,0) [0|0] "MPH" ECU
 SG_ Fuel m2 : 8|8@1+ (1,0) [0|0] "l" ECU
BO_ 512 Chassis: 2 ECU
 SG_ Yaw : 7|16@0- (0.01,0) [-100|100] "°/s" ECU
VAL_ 2147483904 Speed 0 "Standstill" 255 "SNA" ;
"""
CAN, IMAGE = "can_msgs/msg/Frame", "sensor_msgs/msg/Image"


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "car.dbc").write_text(DBC, "cp1252")
    return tmp_path / "car.dbc"


def fields(identifier, data, **flags):
    padded = np.frombuffer(bytes(data).ljust(8, b"\xff"), np.uint8)
    return {"id": identifier, "dlc": len(data), "data": padded, **flags}


def frame(identifier, data, **flags):
    unset = dict.fromkeys(("is_extended", "is_rtr", "is_error"), False)
    return SimpleNamespace(**unset | fields(identifier, data, **flags))


def wheels(kmh):
    return round(kmh * 100).to_bytes(4, "little")


def chassis(degrees):
    return round(degrees * 100).to_bytes(2, "big", signed=True)


@pytest.mark.parametrize(("name", "expected"), [("Yaw", -math.pi / 20), ("-Chassis.Yaw", math.pi / 20)])
def test_units_become_si_and_a_yaw_rate_is_held_briefly(dbc, name, expected):
    decode = CanDecoder(CanSignals(dbc, "Wheels.Speed", name))
    assert decode(frame(0x200, chassis(-9)), 1.0) == MotionSample(1.0)
    sample = decode(frame(0x100, wheels(36)), 1.1)
    assert (sample.speed, sample.yaw_rate) == pytest.approx((10, expected))
    assert decode(frame(0x100, wheels(36)), 2.0).yaw_rate is None


def test_frames_without_a_reading_give_none(dbc):
    decode = CanDecoder(CanSignals(dbc, "Wheels.Speed"))
    others = [frame(0x100, wheels(36), **{flag: True}) for flag in ("is_extended", "is_rtr", "is_error")]
    faulty = [frame(0x100, wheels(655.35)), frame(0x100, b"\x10")]
    assert {decode(each, 0).speed for each in [*others, frame(0x7E8, wheels(36)), *faulty]} == {None}
    assert decode.dropped == len(faulty)


def test_a_multiplexed_signal_with_an_extended_id_and_named_values(dbc):
    decode = CanDecoder(CanSignals(dbc, "Cluster.Speed"))
    pages = [1, 50], [1, 0], [1, 255], [2, 50], [9, 50]
    speeds = [decode(frame(0x100, page, is_extended=True), 0).speed for page in pages]
    assert speeds == [pytest.approx(22.352), 0, None, None, None]


@pytest.mark.parametrize(
    ("speed", "yaw_rate", "cause"),
    [
        ("Pulses", None, "Wheels.Pulses: 'ticks' is not a known unit of speed; use m/s, km/h"),
        ("Bare", None, "'' is not a known unit of speed"),
        ("Wheels.Speed", "Wheels.Speed", "'km/h' is not a known unit of yaw rate"),
        ("Speed", None, "choose from Wheels.Speed, Cluster.Speed"),
        ("Wheel.Sped", None, "no signal is called Wheel.Sped; candidates: Wheels.Speed, Cluster.Speed$"),
        ("", None, "name the speed signal; candidates: "),
    ],
)
def test_doubtful_signals_are_refused(dbc, speed, yaw_rate, cause):
    with pytest.raises(DrivecapError, match=cause):
        CanDecoder(CanSignals(dbc, speed, yaw_rate))


def test_a_bad_file_or_a_missing_library_is_named(dbc, monkeypatch):
    with pytest.raises(DrivecapError, match="absent: No such file"):
        CanDecoder(CanSignals(dbc.with_name("absent"), "Speed"))
    dbc.write_bytes(bytes(range(256)))
    with pytest.raises(DrivecapError, match="not a DBC file"):
        CanDecoder(CanSignals(dbc, "Speed"))
    monkeypatch.setitem(sys.modules, "cantools.database", None)
    with pytest.raises(DrivecapError, match=r"pip install 'drivecap_ros\[can\]'"):
        CanDecoder(CanSignals(dbc, "Speed"))


def drive(*buses):
    rows = []
    for t in 100 + np.arange(10) / 10:
        rows.append(("/camera", IMAGE, t, t, {}))
        for bus in buses:
            rows.append((bus, CAN, t + 0.01, t + 0.01, fields(0x200, chassis(9))))
            rows.append((bus, CAN, t + 0.02, t + 0.02, fields(0x100, wheels(72))))
    return rows


@pytest.mark.parametrize("kind", ["sqlite3", "ros1"])
def test_a_bag_gives_the_same(dbc, make_bag, kind):
    with open_recording(
        make_bag(drive("/bus"), kind), can=CanSignals(dbc, "Wheels.Speed", "Yaw")
    ) as recording:
        samples = [(s.t, s.speed, s.yaw_rate) for s in recording if isinstance(s, MotionSample)]
    assert samples == [pytest.approx((k / 10 + 0.02, 20, math.pi / 20)) for k in range(10)]


@pytest.mark.parametrize(
    ("buses", "arguments", "cause"),
    [
        (["/bus"], "--speed-signal Cluster.Speed", "no CAN frame holds a valid Cluster.Speed (id 0x100)"),
        (
            ["/a", "/b"],
            "--speed-signal Wheels.Speed",
            "several CAN topics; choose with --motion-topic: /a, /b",
        ),
        ([], "--speed-signal Wheels.Speed", "--dbc needs a topic of can_msgs/Frame"),
        (["/bus"], "--speed-signal Wheels.Speed --yaw-rate-signal=-Pulses", "'ticks' is not a known unit"),
        (["/bus"], "--speed-signal Wheels.Speed --no-signals", "choose only one"),
    ],
)
def test_the_command_refuses_what_would_give_no_motion(dbc, make_bag, capsys, buses, arguments, cause):
    assert main(["caption", str(make_bag(drive(*buses))), "--dbc", str(dbc), *arguments.split()]) == 1
    assert cause in capsys.readouterr().err


def test_a_bag_with_only_can_points_to_the_option(make_bag, caplog):
    with open_recording(make_bag(drive("/bus"))):
        assert "give --dbc and --speed-signal" in caplog.text

import math

import cv2
import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.messages import motion_converter, stamp_of, to_frame

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
ODOMETRY = "nav_msgs/msg/Odometry"
R, G, B = 200, 40, 10
Y, U, V = 89, 91, 200  # the same colour
TILES = {
    "rgb": [[R, G, B]],
    "bgr": [[B, G, R]],
    "rgba": [[R, G, B, 255]],
    "bgra": [[B, G, R, 255]],
    "bayer_rggb": [[R, G], [G, B]],
    "bayer_bggr": [[B, G], [G, R]],
    "bayer_gbrg": [[G, B], [R, G]],
    "bayer_grbg": [[G, R], [B, G]],
}


def rows_of(tile, values_in_row):
    tile = np.array(tile, np.uint8)
    return np.tile(tile, (16 // tile.shape[0], values_in_row // tile.shape[1]))


def cases():
    for name, tile in TILES.items():
        rows = rows_of(tile, 32 * (1 if "bayer" in name else len(name)))
        yield f"{name}8", rows, False
        for order in "<>":
            yield (
                f"{name}16",
                (rows.astype(np.uint16) * 256).astype(f"{order}u2").view(np.uint8),
                order == ">",
            )
    for name in ("yuv422", "uyvy"):
        yield name, rows_of([[U, Y, V, Y]], 64), False
    for name in ("yuv422_yuy2", "yuyv"):
        yield name, rows_of([[Y, U, Y, V]], 64), False
    yield "nv12", np.vstack([rows_of([[Y]], 32), rows_of([[U, V]], 32)[:8]]), False
    yield "nv21", np.vstack([rows_of([[Y]], 32), rows_of([[V, U]], 32)[:8]]), False
    yield "8UC3", rows_of([[B, G, R]], 96), False


def load(message, encoding, rows, padding=0, extra=0, big_endian=False):
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    data = np.resize(rows, rows.size + extra)
    msg = message(
        IMAGE, width=32, height=16, encoding=encoding, step=rows.shape[1], data=data, is_bigendian=big_endian
    )
    return to_frame(msg, IMAGE, 0).load()


@pytest.mark.parametrize(("encoding", "rows", "big_endian"), list(cases()), ids=[case[0] for case in cases()])
def test_red_stays_red(message, encoding, rows, big_endian):
    for padding, extra in (0, 0), (5, 0), (8, 11):
        image = load(message, encoding, rows, padding, extra, big_endian)
        assert (image.shape, image.dtype) == ((16, 32, 3), np.uint8)
        assert np.abs(image.astype(int) - (R, G, B)).max() <= 3


def test_grey(message):
    assert (load(message, "mono8", rows_of([[70]], 32)) == 70).all()
    assert (load(message, "mono16", rows_of([[70, 70]], 64)) == 70).all()


@pytest.mark.parametrize(
    ("encoding", "extra", "cause"),
    [("rgb8", -1, "1535 bytes instead of 1536"), ("16UC1", 0, "depth map"), ("h265", 0, "'h265' cannot be")],
)
def test_faulty_images_are_named(message, encoding, extra, cause):
    with pytest.raises(DrivecapError, match=cause):
        load(message, encoding, rows_of([[1]], 96), extra=extra)


def test_compressed_images(message):
    def decoded(name, data):
        return to_frame(message(COMPRESSED, format=name, data=data), COMPRESSED, 0).load()

    jpeg = cv2.imencode(".jpg", np.full((16, 32, 3), (B, G, R), np.uint8))[1]
    mosaic = cv2.imencode(".png", rows_of(TILES["bayer_grbg"], 32))[1]
    for name, data in (
        ("", jpeg),
        ("rgb8; jpeg compressed bgr8", jpeg),
        ("bayer_grbg8; png compressed ", mosaic),
    ):
        assert decoded(name, data)[8, 8].tolist() == pytest.approx((R, G, B), abs=3)
    assert decoded("png", mosaic).shape == (16, 32, 3)
    for name, data in ("jpeg", jpeg[:50]), ("jpeg", jpeg[:0]), ("16UC1; compressedDepth png", mosaic):
        with pytest.raises(DrivecapError):
            decoded(name, data)


def test_stamps(message):
    assert stamp_of(message(IMAGE, header__stamp__sec=3, header__stamp__nanosec=500_000_000)) == 3.5
    assert stamp_of(message(IMAGE)) is None
    assert stamp_of(message("std_msgs/msg/Float32")) is None


@pytest.mark.parametrize("speed", [8.0, -2.0, 0.0])
@pytest.mark.parametrize("yaw", [0, 1, math.pi / 2, math.pi, -2.5])
@pytest.mark.parametrize("twist_frame", ["body", "map", "empty"])
def test_odometry_speed_in_any_frame(message, twist_frame, yaw, speed):
    convert = motion_converter(ODOMETRY)
    world = speed * complex(math.cos(yaw), math.sin(yaw))
    twist = {"body": complex(speed), "map": world, "empty": 0j}[twist_frame]
    samples = [
        convert(
            message(
                ODOMETRY,
                pose__pose__position__x=world.real * t,
                pose__pose__position__y=world.imag * t,
                pose__pose__orientation__z=math.sin(yaw / 2),
                pose__pose__orientation__w=math.cos(yaw / 2),
                twist__twist__linear__x=twist.real,
                twist__twist__linear__y=twist.imag,
            ),
            t,
        )
        for t in np.arange(8) / 10
    ]
    assert [sample.speed for sample in samples[3:]] == pytest.approx([speed] * 5)
    assert all(sample.speed is None or sample.speed == pytest.approx(speed) for sample in samples[1:])
    assert samples[-1].heading == pytest.approx(yaw)


@pytest.mark.parametrize(
    ("msgtype", "values", "expected"),
    [
        ("geometry_msgs/msg/Twist", {"linear__x": -2, "angular__z": 0.1}, (-2, 0.1, None)),
        ("geometry_msgs/msg/TwistStamped", {"twist__linear__y": 5}, (5, 0, math.pi / 2)),
        (
            "geometry_msgs/msg/TwistStamped",
            {"header__frame_id": "map", "twist__linear__x": -4, "twist__linear__y": 1e-9},
            (4, 0, math.pi),
        ),
        ("geometry_msgs/msg/TwistWithCovarianceStamped", {"twist__twist__linear__x": 3}, (3, 0, None)),
        ("std_msgs/msg/Float32", {"data": 7}, (7, None, None)),
        ("sensor_msgs/msg/Imu", {"angular_velocity__z": 0.2}, (None, 0.2, None)),
        (
            "sensor_msgs/msg/Imu",
            {"angular_velocity__z": 0.2, "linear_acceleration__z": -9.8},
            (None, -0.2, None),
        ),
        (
            "sensor_msgs/msg/Imu",
            {"angular_velocity__y": 0.2, "linear_acceleration__y": 9.8},
            (None, 0.2, None),
        ),
        (
            "carla_msgs/msg/CarlaEgoVehicleStatus",
            {"velocity": 2, "control__reverse": True, "orientation__w": 1},
            (-2, None, 0),
        ),
        (
            "autoware_vehicle_msgs/msg/VelocityReport",
            {"longitudinal_velocity": 6, "heading_rate": -0.3},
            (6, -0.3, None),
        ),
    ],
)
def test_motion_types(message, msgtype, values, expected):
    sample = motion_converter(msgtype)(message(msgtype, **values), 1.0)
    assert (sample.speed, sample.yaw_rate, sample.heading) == pytest.approx(expected)


def test_fixes_give_speed_and_heading(message):
    msgtype = "sensor_msgs/msg/NavSatFix"
    convert = motion_converter(msgtype)
    assert convert(message(msgtype, latitude=60, longitude=10), 0).speed is None
    assert convert(message(msgtype, latitude=1, longitude=1, status__status=-1), 0.5).speed is None
    sample = convert(message(msgtype, latitude=60.0001, longitude=10.0002), 1)
    assert (sample.speed, sample.heading) == pytest.approx((11.12 * math.sqrt(2), math.pi / 4), rel=1e-3)

"""Our decoding beside the real cv_bridge, which runs in the system's Python with its own NumPy."""

import pickle
import subprocess
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.images import decode_compressed, decode_raw

BRIDGE = """
import pickle, sys
from types import SimpleNamespace
from cv_bridge import CvBridge, CvBridgeError

def decode(fields):
    bridge = CvBridge()
    convert = bridge.compressed_imgmsg_to_cv2 if "format" in fields else bridge.imgmsg_to_cv2
    try:
        return convert(SimpleNamespace(**fields), "rgb8").tobytes()
    except CvBridgeError:
        return None

pickle.dump([decode(fields) for fields in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""
WIDTH, HEIGHT = 48, 32
CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
CHANNELS |= {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
PIXEL_BYTES = {f"{name}{bits}": count * bits // 8 for name, count in CHANNELS.items() for bits in (8, 16)}
PIXEL_BYTES["yuv422"] = 2


@pytest.fixture(scope="module")
def bridge():
    """Messages' fields to what cv_bridge makes of each in rgb8, or None where it refuses."""

    def python(code, given=b""):
        # Debian's is built for ROS 1, and must not see ROS 2's sensor_msgs.
        return subprocess.run(["/usr/bin/python3", "-I", "-c", code], input=given, capture_output=True)

    def decode(messages):
        done = python(BRIDGE, pickle.dumps(messages))
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)

    if not Path("/usr/bin/python3").exists() or python("import cv_bridge").returncode:
        pytest.skip("no cv_bridge in the system's Python: apt install python3-cv-bridge")
    return decode


def noise(encoding, pixel_bytes, big_endian=False):
    step = WIDTH * pixel_bytes
    data = np.random.default_rng(0).bytes(HEIGHT * step)
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "step": step,
        "encoding": encoding,
        "is_bigendian": big_endian,
        "data": data,
    }


def test_every_encoding_that_it_can_convert_is_equal_to_the_byte(bridge):
    messages = [
        noise(encoding, size, big_endian)
        for encoding, size in PIXEL_BYTES.items()
        for big_endian in (False, True)
    ]
    messages += [noise(encoding, size) for encoding, size in {"yuv422_yuy2": 2, "uyvy": 2, "yuyv": 2}.items()]
    equal = {
        (fields["encoding"], fields["is_bigendian"]): decode_raw(SimpleNamespace(**fields)).tobytes()
        == theirs
        for fields, theirs in zip(messages, bridge(messages), strict=True)
        if theirs is not None
    }
    assert {encoding for encoding, _ in equal} >= set(PIXEL_BYTES)
    assert [case for case, same in equal.items() if not same] == []


def test_types_without_colours_are_no_picture_to_either_of_us(bridge):
    messages = [noise(encoding, size) for encoding, size in {"16UC1": 2, "32FC1": 4, "64FC3": 24}.items()]
    assert bridge(messages) == [None] * 3
    for fields in messages:
        with pytest.raises(DrivecapError):
            decode_raw(SimpleNamespace(**fields))


def test_compressed_images_are_equal(bridge):
    pixels = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    messages = [
        {"format": name, "data": cv2.imencode(f".{name}", pixels)[1].tobytes()} for name in ("png", "jpg")
    ]
    assert [decode_compressed(SimpleNamespace(**fields)).tobytes() for fields in messages] == bridge(messages)


def test_it_reads_what_we_publish(bridge):
    pytest.importorskip("rclpy")
    from rclpy.serialization import deserialize_message, serialize_message
    from std_msgs.msg import Header

    from drivecap_ros.nodes.conversion import image_message

    # An odd width, and a view that is not contiguous. Overlays and windows' frames are both made this way.
    pixels = np.random.default_rng(0).integers(0, 256, (HEIGHT, 2 * WIDTH + 1, 3), np.uint8)[:, ::2]
    sent = image_message(pixels, Header())
    received = deserialize_message(serialize_message(sent), type(sent))
    fields = {
        name: getattr(received, name) for name in ("width", "height", "step", "encoding", "is_bigendian")
    }
    assert bridge([{**fields, "data": bytes(received.data)}]) == [pixels.tobytes()]

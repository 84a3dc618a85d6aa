from fractions import Fraction

import av
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype

from drivecap_ros.sources.bag import typestore


@pytest.fixture
def make_video(tmp_path):
    """Writes a video whose top left corner is red, with a bar that moves."""

    def make(
        name="v.mp4",
        times=None,
        size=(96, 64),
        codec="libx264",
        pix_fmt="yuv420p",
        index_first=False,
        setup=None,
    ):
        path = tmp_path / name
        with av.open(str(path), "w", options={"movflags": "+faststart"} if index_first else {}) as container:
            stream = container.add_stream(codec, rate=30)
            context = stream.codec_context
            context.width, context.height, context.pix_fmt = *size, pix_fmt
            base = stream.codec_context.time_base = Fraction(1, 30 if times is None else 30_000)
            if codec == "libx264":
                context.options = {"x264-params": "b-adapt=0:bframes=3:keyint=25"}
            if setup:
                setup(stream)
            for index, t in enumerate(np.arange(90) / 30 if times is None else times):
                image = np.full((size[1], size[0], 3), 40, np.uint8)
                image[: size[1] // 4, : size[0] // 4] = 220, 20, 20
                image[size[1] // 2 :, index % size[0]] = 255
                frame = av.VideoFrame.from_ndarray(image, "rgb24")
                frame.pts, frame.time_base = round(t / base), base
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return make


def build(msgtype, ros1=False, **values):
    """A message of zeros, but for values such as `twist__twist__linear__x=1`."""
    store = typestore(ros1)
    fields = {}
    for name, (node, detail) in store.fielddefs[msgtype][1]:
        if name in values:
            fields[name] = values[name]
        elif node == Nodetype.NAME:
            inner = {
                key[len(name) + 2 :]: value for key, value in values.items() if key.startswith(f"{name}__")
            }
            fields[name] = build(detail, ros1, **inner)
        elif node == Nodetype.BASE:
            fields[name] = "" if detail[0] == "string" else 0
        else:
            fields[name] = np.zeros(detail[1], detail[0][1][0])
    return store.types[msgtype](**fields)


@pytest.fixture
def message():
    return build


@pytest.fixture
def make_bag(tmp_path):
    """Writes rows of (topic, type, arrival time, stamp, values). Images are grey by default."""

    def make(rows, kind="sqlite3"):
        ros1 = kind == "ros1"
        store = typestore(ros1)
        path = tmp_path / ("drive.bag" if ros1 else "drive")
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        connections = {}
        with (
            rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin) as writer
        ):
            for topic, msgtype, arrival, stamp, values in sorted(rows, key=lambda row: row[2]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, msgtype, typestore=store)
                if msgtype.endswith("/Image"):
                    pixels = np.full(32 * 32, 90, np.uint8)
                    values = {
                        "width": 32,
                        "height": 32,
                        "step": 32,
                        "encoding": "mono8",
                        "data": pixels,
                    } | values
                sec, nanosec = divmod(round(stamp * 1e9), 10**9)
                msg = build(msgtype, ros1, header__stamp__sec=sec, header__stamp__nanosec=nanosec, **values)
                data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(msg, msgtype)
                writer.write(connections[topic], round(arrival * 1e9), data)
        return path

    return make

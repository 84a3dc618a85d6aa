"""The overlay as an H.264 video that browsers play."""

from __future__ import annotations

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Image
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.overlay import draw_overlay

_TICKS = 90_000  # a second; all common frame rates divide it
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1  # FFmpeg's numbers
# As sharp in 60% of the time, for a tenth more bytes. The faster presets cost far more bytes.
_QUICK_SEARCH = "subme=1:me=dia:partitions=i8x8,i4x4:weightp=0"


class OverlayVideo:
    """Takes frames one by one, in a `with` block. The file appears when that ends without an exception.

    With a `bit_rate`, it is of lower quality, and takes no more than that many bits a second.
    """

    def __init__(self, path: str | Path, bit_rate: int | None = None, comment: str = "") -> None:
        self._path, self._comment = path, comment
        self._bit_rate = bit_rate
        self._stream: Any = None
        self._t = 0.0
        self._elapsed = 0.0
        self._interval = 1 / 30

    def __enter__(self) -> OverlayVideo:
        with ExitStack() as stack:
            temporary = stack.enter_context(staged(self._path))
            self._container = stack.enter_context(
                av.open(str(temporary), "w", format="mp4", options={"movflags": "+faststart"})
            )
            self._container.metadata["comment"] = self._comment
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, t: float, image: Image, caption: Caption | None) -> None:
        """Add a frame at time `t`, of any origin. If time runs backwards, the video carries on."""
        if self._stream is None:
            self._add_stream(image.shape[1], image.shape[0])
        else:
            if t > self._t:
                self._interval = max(t - self._t, 2 / _TICKS)
            self._elapsed += self._interval
        self._t = t
        planes = cv2.cvtColor(draw_overlay(self._fitted(image), caption), cv2.COLOR_RGB2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")  # type: ignore[arg-type]
        frame.pts, frame.time_base = round(self._elapsed * _TICKS), Fraction(1, _TICKS)
        self._encode(frame)

    def _add_stream(self, width: int, height: int) -> None:
        # Without B-frames, packets are in time order, and each one's length is right at any frame rate.
        options = {"preset": "veryfast", "crf": "21", "bf": "0"}
        if self._bit_rate is None:
            options["x264-params"] = _QUICK_SEARCH
        else:
            options |= {"crf": "25", "maxrate": str(self._bit_rate), "bufsize": str(4 * self._bit_rate)}
        self._stream = self._container.add_stream("libx264", rate=30, options=options)
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base = self._stream.time_base = Fraction(1, _TICKS)
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # what OpenCV converts to
        codec.color_primaries = codec.color_trc = _BT709
        codec.thread_type = "AUTO"

    def _fitted(self, image: Image) -> Any:
        """The image at the stream's size, which 4:2:0 needs to be even."""
        size = self._stream.codec_context.width, self._stream.codec_context.height
        right, bottom = size[0] - image.shape[1], size[1] - image.shape[0]
        if not (0 <= right <= 1 and 0 <= bottom <= 1):
            return cv2.resize(image, size)
        return (
            cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE) if right or bottom else image
        )

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(self._interval * _TICKS)  # only the last one's is kept
            self._container.mux(packet)

    def _finish(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None:
            return
        if self._stream is None:
            raise DrivecapError(f"cannot write {self._path}: there were no frames")
        self._encode(None)

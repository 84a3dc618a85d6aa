"""Frames of a video file, upright and on demand."""

from __future__ import annotations

import math
import struct
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Image, RawFrame, Series
from drivecap_ros.sources.limits import check_frame_rate, check_frame_size

# Before PyAV 19, a camera's tag that is not UTF-8 made the file unreadable.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_PICTURES = ("image2", "_pipe")  # how FFmpeg's readers of single pictures end their names
_NOT_VIDEO = ("tty", "bin", "xbin", "concat", "hls", "dash")  # text, and lists that point at other files
_STATES_ITS_LENGTH = ("mov", "matroska")
_UNCOUNTED_AVI = 2**30  # the count in the header of one that was written to a pipe
_MISSING_SECONDS = 0.5
_FRAMES_FOR_A_RATE = 10


class Video:
    """A video that is whole and can be decoded.

    Opening reads every packet without decoding it. That finds truncation before any long work, and gives
    the exact time of each frame.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._opened() as (container, stream):
            check_frame_size(stream.codec_context.width, stream.codec_context.height)
            self._stamps, self._keys, self.times = _scan(container, stream)
            if len(self.times) > _FRAMES_FOR_A_RATE:
                check_frame_rate((len(self.times) - 1) / self.times[-1])
            self.created = container.metadata.get("creation_time", "")
            """Cameras disagree on whether this is the start or the end, and in which time zone."""
        self.duration = float(
            self.times[-1] + (self.times[-1] - self.times[-2] if len(self.times) > 1 else 0)
        )
        with self._opened() as (container, stream):
            if (first := next(container.decode(stream), None)) is None:
                raise DrivecapError("no frame of the video can be decoded")
            self._transpose, self._flip_x, self._flip_y = _orientation(first)
            self._pixel_shape = float(stream.sample_aspect_ratio or 1)
            check_frame_size(round(first.width * self._pixel_shape), first.height)
        self._reformatter = VideoReformatter()

    def frames(self, wanted: NDArray[np.bool_] | None = None) -> Iterator[RawFrame]:
        """The frames, or those marked in a mask over `times`. Their pixels are the same either way."""
        if wanted is None:
            wanted = np.ones(len(self.times), bool)
        if not wanted.any():
            return
        with self._opened() as (container, stream):
            newest, last = -1, np.flatnonzero(wanted)[-1]
            for count, frame in enumerate(self._decoded(container, stream, wanted)):
                index = count if self._stamps is None else self._index_of(frame.pts)
                if newest < index < len(wanted) and wanted[index]:
                    newest = index
                    yield RawFrame(float(self.times[index]), partial(self._pixels, frame))
                if newest == last:
                    return

    def _decoded(self, container: Any, stream: Any, wanted: NDArray[np.bool_]) -> Iterator[av.VideoFrame]:
        stream.codec_context.thread_type = "AUTO"
        # Only H.264 promises that no other frame depends on one that is marked as no reference.
        can_skip = self._stamps is not None and stream.codec_context.name == "h264"
        packets = container.demux(stream)
        # From the last key frame but one, because some streams take that long to rebuild a picture.
        if (
            self._stamps is not None
            and len(keys := self._keys[self._keys <= self._stamps[wanted.argmax()]]) > 2
        ):
            packets = dropwhile(lambda packet: packet.pts != keys[-2], packets)
        for packet in packets:
            if can_skip and packet.pts is not None:
                stream.codec_context.skip_frame = (
                    "DEFAULT" if wanted[self._index_of(packet.pts)] else "NONREF"
                )
            yield from packet.decode()

    def _index_of(self, stamp: int | None) -> int:
        """The last frame at or before a stamp, or -1."""
        assert self._stamps is not None
        return -1 if stamp is None else int(self._stamps.searchsorted(stamp, "right")) - 1

    def _pixels(self, frame: av.VideoFrame) -> Image:
        width = round(frame.width * self._pixel_shape)
        image: Any = self._reformatter.reformat(frame, width=width, format="rgb24").to_ndarray()
        if self._transpose:
            image = cv2.transpose(image)
        if self._flip_x:
            image = cv2.flip(image, 1)
        if self._flip_y:
            image = cv2.flip(image, 0)
        return np.ascontiguousarray(image, np.uint8)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        fault = "not a video or a bag, or cut off before its index was written"
        try:
            # An absolute path is never taken for a URL, and a playlist must not reach the network.
            options = {"protocol_whitelist": "file"}
            with av.open(str(self.path.absolute()), "r", options=options, **_ANY_TAGS) as container:
                fault = "the video is truncated or damaged"
                yield container, _picture_stream(container)
        except DrivecapError as error:
            raise DrivecapError(f"{self.path}: {error}") from None
        except av.FFmpegError as error:
            raise DrivecapError(f"{self.path}: {fault} ({error.strerror})") from None


def _picture_stream(container: Any) -> Any:
    if container.format.name.endswith(_PICTURES):
        raise DrivecapError("a single picture, not a video or a bag")
    if container.format.name in _NOT_VIDEO:
        raise DrivecapError("not a video or a bag")
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic:
            if stream.codec_context is None or not stream.codec_context.width:
                raise DrivecapError("the video is truncated, or in a codec that cannot be decoded")
            return stream
    raise DrivecapError("the file has no video stream")


def _scan(container: Any, stream: Any) -> tuple[NDArray[np.int64] | None, NDArray[np.int64], Series]:
    """The frames' stamps, or None if frames must be counted instead; the key frames' stamps; and times."""
    stamps, keys, count, end, cut = array("q"), array("q"), 0, 0.0, False
    previous, in_order = -math.inf, True
    for packet in container.demux():
        if not packet.size:
            continue
        cut = packet.is_corrupt
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            end = max(end, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream_index == stream.index and not packet.is_discard:
            count += 1
            if stamp is not None:
                stamps.append(stamp)
            if packet.is_keyframe and packet.pts is not None:
                keys.append(packet.pts)
            if packet.dts is not None:
                previous, in_order = packet.dts, in_order and packet.dts >= previous
    if not count:
        raise DrivecapError("the video has no frames")
    stated = (container.duration or 0) / av.time_base
    short = container.format.name.startswith(_STATES_ITS_LENGTH) and count != stream.frames
    if container.format.name == "avi" and stream.frames < _UNCOUNTED_AVI:  # FFmpeg's duration is a guess
        stated, short = stream.frames * float(stream.time_base), True
    if short and end < stated - max(_MISSING_SECONDS, 2 * end / count):
        raise DrivecapError(f"the video is truncated: it stops at {end:.1f} s of {stated:.1f} s")
    if cut:
        raise DrivecapError(f"the video is truncated: it stops in the middle of a frame at {end:.1f} s")

    ordered = np.unique(np.frombuffer(stamps, np.int64))
    if len(stamps) < count or len(ordered) < 0.9 * count or not in_order:  # a bare stream, or several joined
        return (
            None,
            np.array(keys),
            np.arange(count) / float(stream.guessed_rate or stream.average_rate or 25),
        )
    times = (ordered - ordered[0]) * stream.time_base.numerator / stream.time_base.denominator
    avi = container.format.name == "avi"  # it stamps the order of decoding
    return (None if avi else ordered), np.array(keys), times


def _orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then mirror left to right, then top to bottom, as a player would."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))  # (x, y) is shown at (ax + cy, bx + dy)
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)

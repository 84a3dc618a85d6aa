"""Pixels from `Image` and `CompressedImage` messages."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image.image import ImageError, image_to_cvimage, to_cvtype

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Image
from drivecap_ros.sources.limits import check_frame_size

# These name no colours. Their publishers use OpenCV, so they have its order.
_GENERIC = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC3": "bgr16", "16UC4": "bgra16"}
_DEPTH = ("16UC1", "16SC1", "32FC1", "64FC1")
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}


def is_depth(msg: Any) -> bool:
    encoding = msg.format if hasattr(msg, "format") else msg.encoding
    return encoding.startswith(_DEPTH) or "compressedDepth" in encoding


def decode_raw(msg: Any) -> Image:
    _refuse_depth(msg)
    check_frame_size(msg.width, msg.height)
    encoding = _GENERIC.get(msg.encoding, msg.encoding.lower())
    try:
        deep = encoding.endswith("16")
        image = image_to_cvimage(_packed(msg, encoding), "rgb16" if deep else "rgb8")
        # rosbags-image would round down on the way to 8 bits, where cv_bridge rounds to the nearest.
        return np.ascontiguousarray(cv2.convertScaleAbs(image, alpha=1 / 257) if deep else image, np.uint8)
    except (ImageError, cv2.error):
        raise DrivecapError(
            f"a {msg.width}x{msg.height} image in the encoding {msg.encoding!r} cannot be decoded"
        ) from None


def decode_compressed(msg: Any) -> Image:
    _refuse_depth(msg)
    data = np.frombuffer(msg.data, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_ANYCOLOR) if data.size else None
    if image is None:
        raise DrivecapError(f"a compressed image (format {msg.format!r}) is not a whole JPEG or PNG")
    check_frame_size(image.shape[1], image.shape[0])
    # image_transport compresses a Bayer mosaic as if it were a grey picture.
    from_grey = _BAYER.get(msg.format[: len("bayer_rggb")], cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.cvtColor(image, from_grey if image.ndim == 2 else cv2.COLOR_BGR2RGB), np.uint8)


def _refuse_depth(msg: Any) -> None:
    if is_depth(msg):
        raise DrivecapError("the image is a depth map, not a camera picture")


def _packed(msg: Any, encoding: str) -> Any:
    """The message without row padding or trailing bytes, which rosbags-image would take for pixels."""
    bits, _, _, channels = to_cvtype(encoding)
    rows = msg.height * 3 // 2 if encoding in ("nv12", "nv21") else msg.height
    row_bytes = msg.width * channels * bits // 8
    step = max(msg.step, row_bytes)  # some publishers leave it at 0, or count pixels
    data = np.frombuffer(msg.data, np.uint8)
    if data.size < rows * step:
        raise DrivecapError(
            f"a {msg.width}x{msg.height} {encoding} image has {data.size} bytes instead of {rows * step}"
        )
    pixels = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :row_bytes])
    return SimpleNamespace(
        height=rows, width=msg.width, encoding=encoding, is_bigendian=bool(msg.is_bigendian), data=pixels
    )

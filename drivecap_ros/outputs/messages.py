"""Our messages' definitions, and captions as messages, for rclpy and for bags written without ROS."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from drivecap_ros.drive.types import Caption, Control

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

CAPTION_TYPE = "drivecap_ros/msg/DrivingCaption"
CONTROL_TYPE = "drivecap_ros/msg/PredictedControl"
_VERSION = 1  # rosbags ignores the defaults in a definition


class Library(NamedTuple):
    """How one library makes messages: a class for each type's name, and a float32 array."""

    message_class: Callable[[str], Any]
    floats: Callable[[Sequence[float]], Any]


def caption_in(
    library: Library, caption: Caption, header: Any, source: str, model: str, inference_ns: int
) -> Any:
    """A DrivingCaption made by `library`."""
    make, floats = library
    seconds, nanoseconds = divmod(inference_ns, 10**9)
    taken = make("builtin_interfaces/msg/Duration")(sec=seconds, nanosec=nanoseconds)
    control = caption.control or Control((), (), ())
    return make(CAPTION_TYPE)(
        header=header,
        version=_VERSION,
        source=source,
        t=float(caption.t),
        action=caption.action.value,
        narration=caption.narration,
        reasoning=caption.reasoning,
        confidence=float(caption.confidence),
        evidence=[
            make("drivecap_ros/msg/Evidence")(
                kind=seen.kind.value,
                score=float(seen.score),
                box=floats(seen.box or ()),
                trend=seen.trend.value,
            )
            for seen in caption.evidence
        ],
        control=make(CONTROL_TYPE)(
            header=header,
            version=_VERSION,
            offsets=floats(control.offsets),
            speed=floats(control.speed),
            heading_change=floats(control.heading_change),
            inference_time=taken,
        ),
        speed=math.nan if caption.speed is None else float(caption.speed),
        model=model,
        inference_time=taken,
    )


@cache
def bag_types() -> Typestore:
    """Every type that we read or write. Ours come from the .msg files that ROS builds."""
    from rosbags.typesys import get_types_from_msg

    from drivecap_ros.sources.bag import typestore

    package = Path(__file__).resolve().parents[1]
    # Installed, `drivecap_ros/msg` is the generated code, so the files go beside it.
    folder = package / "definitions" if (package / "definitions").is_dir() else package.parent / "msg"
    store = typestore(False)
    for path in folder.glob("*.msg"):
        store.register(get_types_from_msg(path.read_text("utf-8"), f"drivecap_ros/msg/{path.stem}"))
    return store

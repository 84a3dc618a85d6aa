"""Captions for videos and bags, from Python.

for result in caption("drive.mp4"):
    print(result.t, result.narration, result.reasoning)
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivecap_ros.drive.types import Caption, Window, WindowSpec
from drivecap_ros.sources.can import CanSignals
from drivecap_ros.sources.limits import check_rate
from drivecap_ros.sources.recording import Recording, open_recording
from drivecap_ros.sources.windows import whole_window, windows

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner
    from drivecap_ros.story.teller import Sentence, Storyteller


def caption(
    path: str | Path,
    *,
    signals: str | Path | None = None,
    rate: float = 2.0,
    whole: bool = False,
    captioner: Captioner | None = None,
    signals_offset: float | None = None,
    motion: bool = True,
    image_topic: str | None = None,
    motion_topics: Sequence[str] = (),
    can: CanSignals | None = None,
    frame_rate: float | None = None,
    speed_unit: str | None = None,
) -> Iterator[Caption]:
    """Captions of a video or a bag at `rate` Hz, as they are made; with `whole`, one for all of it.

    Pass a `captioner` to choose the model, or to load it once for many inputs. The other options are those
    of `open_recording`. Faulty input raises DrivecapError.
    """
    check_rate(rate)
    with open_recording(
        path,
        signals,
        signals_offset=signals_offset,
        motion=motion,
        image_topic=image_topic,
        motion_topics=motion_topics,
        can=can,
        frame_rate=frame_rate,
        speed_unit=speed_unit,
    ) as recording:
        if captioner is None:
            from drivecap_ros.captioning.captioner import Captioner

            captioner = Captioner()
        yield from caption_recording(recording, captioner, rate, whole)


def story(path: str | Path, *, teller: Storyteller | None = None, **options: Any) -> list[Sentence]:
    """The story of a video or a bag. `options` are those of `caption`, apart from `whole`.

    Pass a `teller` to choose the story model, or to load it once for many inputs.
    """
    from drivecap_ros.story.teller import Storyteller

    captions = list(caption(path, whole=False, **options))
    return (teller or Storyteller()).tell(captions)


def caption_recording(
    recording: Recording,
    captioner: Captioner,
    rate: float,
    whole: bool = False,
    progress: Callable[[float], None] = lambda t: None,
) -> Generator[Caption, None, None]:
    """Captions of an open recording. `progress` is told the seconds done."""
    # Closing stops the decoding thread before the recording is closed under it.
    with closing(windows_of(recording, captioner.spec, rate, whole)) as source:
        yield from captions_of(captioner.prepared(source), captioner, whole, progress)


def windows_of(
    recording: Recording, spec: WindowSpec, rate: float, whole: bool
) -> Generator[Window, None, None]:
    return whole_window(recording, spec) if whole and spec.clip else windows(recording, spec, rate)


def captions_of(
    source: Iterable[Window], captioner: Captioner, whole: bool, progress: Callable[[float], None]
) -> Iterator[Caption]:
    """Captions of all the windows of one drive."""

    def reported() -> Iterator[Window]:
        for window in source:
            yield window
            progress(window.t)

    captioner.reset()
    if whole:
        yield captioner.summarise(reported())
    else:
        yield from map(captioner.caption, reported())

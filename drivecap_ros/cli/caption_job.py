"""The work of `drivecap caption`, apart from its arguments so that `--help` need not import it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from drivecap_ros.api import caption_recording
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.files import BAGS, OVERLAY, Result, check_outputs, write_overlay, write_text
from drivecap_ros.outputs.spans import Span, spans_of
from drivecap_ros.outputs.timeline import text_of, timeline_line
from drivecap_ros.sources.can import CanSignals
from drivecap_ros.sources.limits import check_rate
from drivecap_ros.sources.recording import Recording, open_recording

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s [{elapsed}<{remaining}]"
_KEPT_OPEN = 32  # further inputs are closed after their check and opened again, to bound files and memory


def run_job(args: argparse.Namespace) -> None:
    check_rate(args.rate)
    if args.dbc is None and (args.speed_signal or args.yaw_rate_signal):
        raise DrivecapError("--speed-signal and --yaw-rate-signal name signals of a --dbc file")
    if args.signals is not None and len(args.inputs) > 1:
        raise DrivecapError("--signals belongs to one input; for several, put each table beside its video")
    check_outputs(args.outputs, args.inputs, args.signals)
    with ExitStack() as stack:
        temporaries = [(stack.enter_context(staged(path)), path) for path in args.outputs]
        recordings = [stack.enter_context(_open(path, args)) for path in args.inputs[:_KEPT_OPEN]]
        for path in args.inputs[_KEPT_OPEN:]:
            with _open(path, args):
                pass

        from drivecap_ros.captioning.captioner import Captioner

        captioner = Captioner(
            args.model,
            backend=args.backend,
            precision=args.precision,
            detector=args.detector,
            window_seconds=args.window,
        )
        results = [_captioned(recording, captioner, args) for recording in recordings]
        for path in args.inputs[_KEPT_OPEN:]:
            with _open(path, args) as recording:
                results.append(_captioned(recording, captioner, args))

        for temporary, path in temporaries:
            if (ending := path.suffix.lower()) in BAGS:
                from drivecap_ros.outputs.bag import write_bag

                captions, model = [span.caption for span in results[0].spans], Path(args.model).name
                with _progress("bag", recordings[0].duration) as progress:
                    write_bag(temporary, path, recordings[0], captions, model, args.image_topic, progress)
            elif ending == OVERLAY:
                with _progress("overlay", recordings[0].duration) as progress:
                    write_overlay(temporary, recordings[0], results[0].spans, progress)
            else:
                write_text(temporary, ending, results)


def _open(path: Path, args: argparse.Namespace) -> AbstractContextManager[Recording]:
    return open_recording(
        path,
        args.signals,
        signals_offset=args.signals_offset,
        motion=not args.no_signals,
        image_topic=args.image_topic,
        motion_topics=args.motion_topics,
        can=args.dbc and CanSignals(args.dbc, args.speed_signal or "", args.yaw_rate_signal),
    )


def _captioned(recording: Recording, captioner: Captioner, args: argparse.Namespace) -> Result:
    if not args.outputs and len(args.inputs) > 1:
        _print(f"{recording.path}:")
    captions: list[Caption] = []
    with (
        _progress(recording.path.name, recording.duration) as progress,
        closing(caption_recording(recording, captioner, args.rate, args.whole, progress)) as source,
    ):
        for caption in source:
            if not args.outputs and not (captions and text_of(captions[-1]) == text_of(caption)):
                _print(timeline_line(caption))
            captions.append(caption)
    if args.whole:
        return Result(
            str(recording.path), [Span(0.0, max(recording.duration, captions[0].t + 0.1), captions[0])]
        )
    return Result(str(recording.path), spans_of(captions, args.rate, recording.duration))


def _print(line: str) -> None:
    tqdm.write(line.encode(errors="replace").decode())  # a file's name need not be valid text
    sys.stdout.flush()


@contextmanager
def _progress(name: str, seconds: float) -> Iterator[Callable[[float], None]]:
    """A function to call with the seconds done. It draws a bar if standard error is a terminal."""
    with tqdm(desc=name, total=max(seconds, 0.1), bar_format=_BAR, disable=None, leave=False) as bar:

        def advance(t: float) -> None:
            bar.update(min(t, seconds) - bar.n)

        yield advance

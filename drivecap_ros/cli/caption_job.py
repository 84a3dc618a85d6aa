"""The work of `drivecap caption`, apart from its arguments so that `--help` need not import it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from drivecap_ros.archive.batch import Batch, Engine
from drivecap_ros.archive.inputs import find_inputs
from drivecap_ros.archive.options import BAG_OPTIONS, Options
from drivecap_ros.archive.pipeline import Work, caption_inputs
from drivecap_ros.cli.arguments import input_options, model_options
from drivecap_ros.cli.terminal import print_line, progress
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.destinations import check_outputs
from drivecap_ros.outputs.files import (
    BAGS,
    DATASET,
    OVERLAY,
    REPORT,
    TABLES,
    write_overlay,
    write_subtitles,
    write_table,
)
from drivecap_ros.outputs.spans import Span
from drivecap_ros.outputs.timeline import text_of, timeline_line
from drivecap_ros.sources.inputs import is_bag
from drivecap_ros.sources.limits import check_rate
from drivecap_ros.sources.recording import Recording


def run_job(args: argparse.Namespace) -> None:
    options, inputs = _options(args), find_inputs(args.inputs, args.outputs)
    files = [path for path in args.outputs if path.suffix.lower() != DATASET]
    of_one = [path for path in files if path.suffix.lower() not in TABLES]
    # Telling our own outputs from recordings means opening each, so a batch does that only for what is new.
    paths = inputs.first_originals(2) if of_one or args.signals else inputs.paths
    if not paths:
        raise DrivecapError(next(iter(inputs.faults), "the only inputs found are outputs of drivecap"))
    _check(args, paths, options)
    with ExitStack() as stack:
        recording = stack.enter_context(options.open(paths[0])) if of_one else None
        if recording is not None and any(path.suffix.lower() == REPORT for path in of_one):
            from drivecap_ros.outputs.report.page import check_length

            check_length(recording)
        batch = Batch(stack, inputs, args.outputs, options)
        spans: list[Span] = []
        watch = partial(_watched, args, inputs.is_batch)
        summary = batch.run(_engine(args), watch, spans.append if of_one else lambda span: None)
        for path in files if summary.captioned or summary.skipped else ():
            temporary = stack.enter_context(staged(path))
            if recording is not None and path in of_one:
                _write_one(temporary, path, recording, spans, args)
            else:
                write_table(temporary, path.suffix.lower(), batch.captions())
    if summary.faults or not (summary.captioned or summary.skipped):
        raise DrivecapError(str(summary))
    if inputs.is_batch or summary.skipped:
        print(f"drivecap: {summary}", file=sys.stderr)


def _options(args: argparse.Namespace) -> Options:
    model = model_options(args) | {"window_seconds": args.window}
    return Options(args.rate, args.whole, input_options(args), model, args.batch)


def _check(args: argparse.Namespace, paths: Sequence[Path], options: Options) -> None:
    check_rate(args.rate)
    if args.signals is not None and len(paths) > 1:
        raise DrivecapError("--signals belongs to one input; for several, put each table beside its video")
    if any(options.reading[name] for name in BAG_OPTIONS) and not any(map(is_bag, paths)):
        raise DrivecapError(f"{paths[0]}: only a bag has topics to choose from")
    if args.workers is not None and args.ray is None:
        raise DrivecapError("--workers counts the workers of --ray")
    check_outputs(args.outputs, paths, args.signals, args.dbc)


def _engine(args: argparse.Namespace) -> Engine:
    if args.ray is None:
        return partial(caption_inputs, progress=progress)
    from drivecap_ros.archive.cluster import caption_on_ray

    return partial(caption_on_ray, address=args.ray, workers=args.workers)


def _watched(args: argparse.Namespace, several: bool, work: Work) -> Work:
    """Without outputs, the captions are printed as they pass."""

    def printed() -> Iterator[Caption]:
        shown = None
        for caption in work.captions:
            if several and shown is None:
                print_line(f"{work.path}:")
            if shown != (shown := text_of(caption)):
                print_line(timeline_line(caption))
            yield caption

    return work if args.outputs else work._replace(captions=printed())


def _write_one(
    temporary: Path, path: Path, recording: Recording, spans: Sequence[Span], args: argparse.Namespace
) -> None:
    """An output that holds one input."""
    if (ending := path.suffix.lower()) in BAGS:
        from drivecap_ros.outputs.bag import write_bag

        captions, model = [span.caption for span in spans], Path(args.model).name
        with progress("bag", recording.duration) as advance:
            write_bag(temporary, path, recording, captions, model, args.image_topic, advance)
    elif ending == OVERLAY:
        with progress("overlay", recording.duration) as advance:
            write_overlay(temporary, recording, spans, advance)
    elif ending == REPORT:
        from drivecap_ros.outputs.report.page import write_report
        from drivecap_ros.story.teller import Storyteller

        story = [] if args.whole else Storyteller().tell([span.caption for span in spans])
        with progress("report", recording.duration) as advance:
            write_report(temporary, recording, spans, story, args.whole, advance)
    else:
        write_subtitles(temporary, ending, spans)

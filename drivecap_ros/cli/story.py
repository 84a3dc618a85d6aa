"""Tell the story of a drive: a short paragraph, with a time span for each sentence."""

from __future__ import annotations

import argparse
import logging
from contextlib import ExitStack, closing
from pathlib import Path

from drivecap_ros.cli.arguments import (
    add_input_arguments,
    add_model_arguments,
    add_output_argument,
    input_options,
    model_options,
)

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="a video, a bag or a folder of frames")
    add_output_argument(parser, ".txt, .jsonl, .srt or .vtt", "print the text")
    add(
        "--rate", type=float, default=2.0, metavar="HZ", help="captions a second to tell it from (default: 2)"
    )
    add("--story-model", type=Path, metavar="PATH", help="a story model of drives (default: the shipped one)")
    add_input_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.api import caption_recording
    from drivecap_ros.captioning.captioner import Captioner
    from drivecap_ros.cli.terminal import print_line, progress
    from drivecap_ros.outputs.atomic import staged
    from drivecap_ros.outputs.destinations import check_outputs
    from drivecap_ros.outputs.story import ENDINGS, story_lines, write_story
    from drivecap_ros.sources.limits import check_rate
    from drivecap_ros.sources.recording import open_recording
    from drivecap_ros.story.teller import Storyteller

    check_rate(args.rate)
    check_outputs(args.outputs, [args.input], args.signals, args.dbc, ENDINGS)
    with open_recording(args.input, **input_options(args)) as recording:
        teller = Storyteller(args.story_model)
        captioner = Captioner(**model_options(args))
        with (
            progress(args.input.name, recording.duration) as advance,
            closing(caption_recording(recording, captioner, args.rate, progress=advance)) as captions,
        ):
            story = teller.tell(list(captions))
    if not story:
        _log.warning("%s: there is no story, because nothing shows what the car does", args.input)
    with ExitStack() as stack:
        for path in args.outputs:
            write_story(stack.enter_context(staged(path)), path.suffix.lower(), str(args.input), story)
    for line in () if args.outputs else story_lines(story):
        print_line(line)

"""Turn BDD-X, or your own labelled drives, into bags to train on."""

from __future__ import annotations

import argparse
import logging
import os
from pathlib import Path

from drivecap_ros.cli.arguments import RECORDING_OPTIONS, add_recording_arguments, count
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.limits import MAX_SIDE, MIN_SIDE, check_rate

_log = logging.getLogger(__name__)

_MOST_WORKERS = 16  # each decoder has threads of its own


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        metavar="SOURCE_DIR",
        help="BDD-X as downloaded, ADAPT's TSV release, or videos and bags each with a NAME.captions.csv",
    )
    add("output", type=Path, metavar="OUT_DIR", help="gets a bag for each drive; run again to resume")
    add("--long-side", type=int, default=1280, metavar="PIXELS", help="shrink to this (default: 1280)")
    add("--rate", type=float, default=15.0, metavar="HZ", help="frames a second to keep (default: 15)")
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    add("--workers", type=count, default=workers, metavar="N", help="drives at a time (default: one a core)")

    add_recording_arguments(parser.add_argument_group("your own drives").add_argument)


def run(args: argparse.Namespace) -> None:
    check_rate(args.rate)
    if not MIN_SIDE <= args.long_side <= MAX_SIDE:
        raise DrivecapError(f"--long-side must be {MIN_SIDE} to {MAX_SIDE} pixels, not {args.long_side}")
    if args.source.resolve() == args.output.resolve():
        raise DrivecapError(f"{args.output} is the source; give another folder for the bags")

    from drivecap_ros.training.convert.discovery import find_sources
    from drivecap_ros.training.convert.job import convert
    from drivecap_ros.training.convert.source import Quality

    options = {name: value for name in RECORDING_OPTIONS if (value := getattr(args, name)) not in (None, [])}
    kind, found = find_sources(args.source, Quality(args.long_side, args.rate), options)
    print(f"{args.source}: {kind}, {len(found)} drives", flush=True)
    outcome = convert(found, args.output, args.workers)
    print(*outcome.summary(), sep="\n")
    if not (segments := outcome.segments()):
        raise DrivecapError(f"nothing in {args.source} could be converted")
    if not (segments["train"] and segments["val"]):
        _log.warning("training needs train and val segments; list drives in a train.txt and a val.txt")

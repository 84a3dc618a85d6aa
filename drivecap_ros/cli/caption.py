"""Narrate videos and ROS bags."""

from __future__ import annotations

import argparse
from pathlib import Path

from drivecap_ros.cli.arguments import add_input_arguments, add_model_arguments, add_output_argument, count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a video, a bag or a folder of frames; or a folder or a quoted pattern to find them in",
    )
    add_output_argument(
        parser, ".jsonl, .csv, .parquet, .srt, .vtt, .mp4, .html, .db3 or .mcap", "a timeline"
    )
    add("--rate", type=float, default=2.0, metavar="HZ", help="captions a second (default: 2)")
    add("--window", type=float, metavar="SECONDS", help="how far back an adapt model looks (default: 5)")
    add("--whole", action="store_true", help="one caption for each whole input")
    add_input_arguments(parser)
    add_model_arguments(parser)

    add = parser.add_argument_group("many inputs").add_argument
    add("--batch", type=count, metavar="N", help="windows in one pass of the model (default: 1; on a GPU, 4)")
    add("--ray", metavar="ADDRESS", help="caption on a Ray cluster: auto, HOST:PORT, or local to start one")
    add("--workers", type=count, metavar="N", help="inputs at once on it (default: one a core, or one a GPU)")


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.cli.caption_job import run_job

    run_job(args)

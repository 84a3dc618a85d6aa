"""Narrate videos and ROS bags."""

from __future__ import annotations

import argparse
from pathlib import Path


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


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_output_argument(parser: argparse.ArgumentParser, endings: str, default: str) -> None:
    text = f"{endings}; may be repeated (default: {default})"
    parser.add_argument(
        "-o", "--output", dest="outputs", action="append", default=[], type=Path, metavar="FILE", help=text
    )


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `open_recording` takes."""
    add = parser.add_argument_group("camera and motion").add_argument
    add(
        "--signals",
        type=Path,
        metavar="FILE",
        help="a table of time and speed (default: the one beside a video)",
    )
    add("--signals-offset", type=float, metavar="SECONDS", help="how far into that table the input starts")
    add(
        "--speed-unit",
        choices=("m/s", "km/h", "mph", "knots"),
        help="the unit of a table's speed column that names none",
    )
    add("--frame-rate", type=float, metavar="HZ", help="frames a second of a folder of frames without times")
    add("--no-signals", action="store_true", help="use no table and no motion topic, only the video")
    add("--image-topic", metavar="TOPIC", help="a bag's camera (default: the only one)")
    add(
        "--motion-topic",
        dest="motion_topics",
        action="append",
        default=[],
        metavar="TOPIC",
        help="a bag's motion; repeat it to pair a speed with an IMU (default: the most telling one)",
    )
    add("--dbc", type=Path, metavar="FILE", help="take motion from a bag's raw CAN frames, described by FILE")
    add("--speed-signal", metavar="NAME", help="the speed in that file, as Signal or Message.Signal")
    add("--yaw-rate-signal", metavar="NAME", help="the yaw rate; write =-NAME if right turns are positive")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that a Captioner takes."""
    add = parser.add_argument_group("model").add_argument
    add("--model", default="grounded", metavar="grounded|PATH", help="the caption model (default: grounded)")
    add(
        "--detector", metavar="NAME", help="a Hugging Face object detector (default: facebook/detr-resnet-50)"
    )
    add("--backend", default="auto", choices=("auto", "torch", "openvino", "tensorrt"))
    add("--precision", default="auto", choices=("auto", "fp32", "bf16", "fp16", "int8"))


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.cli.caption_job import run_job

    run_job(args)

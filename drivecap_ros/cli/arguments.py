"""The arguments that several commands take."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import DrivecapError

RECORDING_OPTIONS = "image_topic", "motion_topics", "speed_unit", "frame_rate"
"""What `add_recording_arguments` adds."""


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def add_output_argument(parser: argparse.ArgumentParser, endings: str, default: str) -> None:
    text = f"{endings}; may be repeated (default: {default})"
    parser.add_argument(
        "-o", "--output", dest="outputs", action="append", default=[], type=Path, metavar="FILE", help=text
    )


def add_recording_arguments(add: Callable[..., object]) -> None:
    add("--image-topic", metavar="TOPIC", help="a bag's camera (default: the only one)")
    add(
        "--motion-topic",
        dest="motion_topics",
        action="append",
        default=[],
        metavar="TOPIC",
        help="a bag's motion; repeat it to pair a speed with an IMU (default: the most telling one)",
    )
    add(
        "--speed-unit",
        choices=("m/s", "km/h", "mph", "knots"),
        help="the unit of a table's speed column that names none",
    )
    add("--frame-rate", type=float, metavar="HZ", help="frames a second of a folder of frames without times")


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("camera and motion").add_argument
    add(
        "--signals",
        type=Path,
        metavar="FILE",
        help="a table of time and speed (default: the one beside a video)",
    )
    add("--signals-offset", type=float, metavar="SECONDS", help="how far into that table the input starts")
    add("--no-signals", action="store_true", help="use no table and no motion topic, only the video")
    add_recording_arguments(add)
    add("--dbc", type=Path, metavar="FILE", help="take motion from a bag's raw CAN frames, described by FILE")
    add("--speed-signal", metavar="NAME", help="the speed in that file, as Signal or Message.Signal")
    add("--yaw-rate-signal", metavar="NAME", help="the yaw rate; write =-NAME if right turns are positive")


def input_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords of `open_recording`."""
    from drivecap_ros.sources.can import CanSignals

    if args.dbc is None and (args.speed_signal or args.yaw_rate_signal):
        raise DrivecapError("--speed-signal and --yaw-rate-signal name signals of a --dbc file")
    same = "signals", "signals_offset", *RECORDING_OPTIONS
    return {name: getattr(args, name) for name in same} | {
        "motion": not args.no_signals,
        "can": args.dbc and CanSignals(args.dbc, args.speed_signal or "", args.yaw_rate_signal),
    }


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", default="grounded", metavar="grounded|PATH", help="the caption model (default: grounded)")
    add(
        "--detector", metavar="NAME", help="a Hugging Face object detector (default: facebook/detr-resnet-50)"
    )
    backends, precisions = ("auto", "torch", "openvino", "tensorrt"), ("auto", "fp32", "bf16", "fp16", "int8")
    add("--backend", default="auto", choices=backends, help="what runs it (default: the fastest one here)")
    add("--precision", default="auto", choices=precisions, help="its numbers (default: by the hardware)")


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keywords of `Captioner`."""
    return {name: getattr(args, name) for name in ("model", "backend", "precision", "detector")}

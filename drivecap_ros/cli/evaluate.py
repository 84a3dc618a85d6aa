"""Score a model, beside trivial baselines."""

from __future__ import annotations

import argparse
import json
from dataclasses import fields
from pathlib import Path

from drivecap_ros.cli.arguments import add_model_arguments
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import check_writable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        help="what `drivecap convert` wrote, drives with labels.json, BDD-X's segments.jsonl folder, "
        "signal logs (.csv), or a story model's data",
    )
    parser.add_argument("--split", choices=("train", "val", "test"), help="what to score (default: test)")
    parser.add_argument(
        "--rate", type=float, default=2.0, metavar="HZ", help="captions a second (default: 2)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON line for each table")
    add = parser.add_argument_group("converted data").add_argument
    add("--detect", action="store_true", help="check an adapt model's reasons against the detector (slow)")
    add("--answers", type=Path, metavar="FILE", help="write each segment's answer and label as JSON lines")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.training.evaluation import Settings, evaluate

    if args.answers:
        check_writable(args.answers)
        if len(args.data) > 1 or args.answers.suffix != ".jsonl":
            raise DrivecapError("--answers takes a .jsonl file, and one folder to score")
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    for path in args.data:
        for table in evaluate(path, settings):
            print(json.dumps({"data": str(path), **vars(table)}) if args.json else f"{table}\n")

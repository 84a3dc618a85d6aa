"""Score a model, beside trivial baselines."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from drivecap_ros.cli.caption import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        help="a folder of drives with labels.json, a BDD-X folder with segments.jsonl, or signal logs (.csv)",
    )
    parser.add_argument("--rate", type=float, default=2.0, help="captions a second of each drive")
    parser.add_argument("--json", action="store_true", help="print one JSON line for each table")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.training.evaluation import evaluate

    for path in args.data:
        for table in evaluate(path, args.model, args.detector, args.backend, args.precision, args.rate):
            print(json.dumps({"data": str(path), **vars(table)}) if args.json else f"{table}\n")

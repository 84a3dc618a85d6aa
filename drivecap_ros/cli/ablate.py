"""Train and score the story model's six variants on ALFRED."""

from __future__ import annotations

import argparse
from pathlib import Path

from drivecap_ros.cli.arguments import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="for example config/alfred_small.yaml")
    parser.add_argument("--data", type=Path, help="the ALFRED folder, instead of the one in the file")
    parser.add_argument("--output", type=Path, help="the folder of runs, instead of the one in the file")
    parser.add_argument("--seeds", type=count, default=3, help="runs of each variant (default: 3)")
    parser.add_argument(
        "--videos", type=count, help="how many of each validation split to score (default: all)"
    )


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.training.recipe import read_recipe

    recipe = read_recipe(args.config, data=args.data, output=args.output)

    from drivecap_ros.training.story.ablation import ablate

    for table in ablate(recipe, args.seeds, args.videos):
        print(f"\n{table}")

"""Train a model from a configuration file, or resume its training."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="for example config/grounded.yaml")
    parser.add_argument("--data", type=Path, help="the data folder, instead of the one in the file")
    parser.add_argument("--output", type=Path, help="the folder to write to, instead of the one in the file")


def run(args: argparse.Namespace) -> None:
    from drivecap_ros.training.recipe import read_recipe

    recipe = read_recipe(args.config, data=args.data, output=args.output)

    from drivecap_ros.training.trainer import train

    train(recipe)

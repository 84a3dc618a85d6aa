"""Renders scripted drives with exact signals and ground-truth labels."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .bag import write_bag
from .bddx import video_path, write_labels
from .camera import Camera
from .clips import add_labels, write_signals, write_video
from .events import EVENTS
from .script import chosen_drive, demo_drive, random_drive
from .world import Drive

DEMO_SIZE, DEMO_RATE = (640, 360), 10.0
BDDX_SIZE, BDDX_RATE = (400, 224), 6.0  # all that a model of 8 frames looks at
SPLITS = "train", "val", "test"


def seed_range(text: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not match or not (seeds := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError(f"expected a seed or a rising range such as 1-6, not {text!r}")
    return seeds


def frame_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*[02468])x([1-9]\d*[02468])", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected an even width and height such as 960x540, not {text!r}")
    return int(match[1]), int(match[2])


def frame_rate(text: str) -> float:
    if not 1 <= float(text) <= 100:
        raise argparse.ArgumentTypeError(f"expected 1 to 100 Hz, not {text!r}")
    return float(text)


def film(camera: Camera, drive: Drive, rate: float, name: str) -> Iterable[np.ndarray]:
    return tqdm(camera.film(drive, rate), name, round(drive.duration * rate), unit="frame", disable=None)


def render_clips(options: argparse.Namespace) -> None:
    camera = Camera(*options.size)
    for seed in (seed for seeds in options.seeds for seed in seeds):
        drive = chosen_drive(seed, options.events) if options.events else random_drive(seed)
        video = options.folder / f"sim_{seed:04d}.mp4"
        write_video(video, film(camera, drive, options.rate, video.name), options.size, options.rate)
        write_signals(video.with_suffix(".csv"), drive)
        add_labels(options.folder, video.name, drive)


def render_bddx(options: argparse.Namespace) -> None:
    seeds = {split: getattr(options, split) for split in SPLITS}
    if len(set().union(*seeds.values())) < sum(map(len, seeds.values())):
        raise SystemExit("a seed may be in only one of --train, --val and --test")
    splits = {split: [random_drive(seed) for seed in seeds[split]] for split in SPLITS}
    (options.folder / "videos").mkdir(exist_ok=True)
    camera = Camera(*BDDX_SIZE)
    for drive in (drive for drives in splits.values() for drive in drives):
        if not (video := video_path(options.folder, drive)).exists():
            write_video(video, film(camera, drive, BDDX_RATE, video.name), BDDX_SIZE, BDDX_RATE)
    write_labels(options.folder, splits)


def render_demo(options: argparse.Namespace) -> None:
    drive = demo_drive()
    frames = film(Camera(*DEMO_SIZE), drive, DEMO_RATE, "drive")
    write_bag(options.folder / "drive", drive, list(frames), DEMO_RATE)
    add_labels(options.folder, "drive", drive)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.simulator", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    clips = commands.add_parser("clips", help="a video and a signal table for each seed")
    clips.add_argument("folder", type=Path)
    clips.add_argument("--seeds", type=seed_range, nargs="+", required=True, help="such as 1-6 12")
    clips.add_argument("--size", type=frame_size, default=(960, 540), help="default: 960x540")
    clips.add_argument("--rate", type=frame_rate, default=10.0, help="frames a second, default: 10")
    clips.add_argument("--events", nargs="+", choices=EVENTS, help="default: chosen by the seed")
    clips.set_defaults(render=render_clips)
    bddx = commands.add_parser("bddx", help="a data set laid out as BDD-X; videos already there are kept")
    bddx.add_argument("folder", type=Path)
    for split in SPLITS:
        bddx.add_argument(f"--{split}", type=seed_range, required=True, metavar="SEEDS")
    bddx.set_defaults(render=render_bddx)
    demo = commands.add_parser("demo", help="the demo bag, as FOLDER/drive")
    demo.add_argument("folder", type=Path)
    demo.set_defaults(render=render_demo)
    options = parser.parse_args()
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        options.render(options)
    except OSError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()

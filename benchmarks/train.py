"""Clips a second in training the adapt model, on generated clips, beside a plain float32 baseline.

    python -m benchmarks.train --gpu [--at-once 16]     the paper's model; the target on an H100 is 72
    python -m benchmarks.train                          a small model on a processor

The baseline is the same model with attention written out, in float32, and with AdamW one tensor at a time.
"""

from __future__ import annotations

import argparse
import json
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from accelerate.state import AcceleratorState

from benchmarks.adapt import plain_attention
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Annotation
from drivecap_ros.training.adapt.task import AdaptTask
from drivecap_ros.training.clips import Clip
from drivecap_ros.training.recipe import read_recipe
from drivecap_ros.training.trainer import Trainer, accelerator_for

PAPER = Path(__file__).parents[1] / "config" / "adapt.yaml"
TARGET = 72
SMALL_HEADS = {
    "token_width": 128,
    "width": 128,
    "heads": 4,
    "inner": 512,
    "caption_layers": 2,
    "control_layers": 2,
}
SMALL = {"frames": 8, "side": 128, "swin_width": 32, "swin_depths": [2, 2, 2, 2], "heads": SMALL_HEADS}


class Generated:
    """Noise, with sentences of BDD-X's usual length and as many different words as BERT has pieces."""

    def __init__(self, recipe, words):
        shape = recipe.model.frames, recipe.model.side, recipe.model.side + 2 * recipe.crop_margin, 3
        self._frames = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        said = [" ".join(f"w{first + i}" for i in range(8)) for first in range(0, words, 8)]
        pairs = zip(said[::2], said[1::2], strict=False)
        self.segments = [SimpleNamespace(annotation=Annotation(0, 5, *pair)) for pair in pairs]

    def __len__(self):
        return len(self.segments)

    def __getitem__(self, index):
        return Clip(str(index), self._frames.copy(), self.signals(index), "", "")

    def signals(self, index):
        return np.ones((len(self._frames), 2), np.float32)


def measure(gpu, at_once, plain=False, **settings):
    """Whole updates, data included. Each ends by reading its loss, so a GPU has finished by then."""
    batch, warm_up, timed = (64, 2, 5) if gpu else (at_once, 1, 3)
    settings |= {"encoder": "", "vocabulary": "data", "batch_size": batch, "accumulation": batch // at_once}
    recipe = read_recipe(PAPER, model=None if gpu else SMALL, **settings)
    AcceleratorState._reset_state(True)  # it would keep the precision of the run before
    torch.manual_seed(0)
    clips = Generated(recipe, 30512 if gpu else 1024)
    trainer = Trainer(recipe, AdaptTask(recipe, clips, clips), accelerator_for(recipe))
    for group in trainer.optimiser.param_groups if plain else ():
        group.update(fused=False, foreach=False)
    attention = mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention)
    with attention if plain else nullcontext():
        ends = [time.perf_counter() for _ in islice(trainer.updates(0), warm_up + timed)]
    return batch * timed / (ends[-1] - ends[warm_up - 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument(
        "--at-once", type=int, default=8, choices=(1, 2, 4, 8, 16, 32), help="clips in a pass"
    )
    args = parser.parse_args()
    if args.gpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU")

    baseline = measure(args.gpu, min(args.at_once, 4), plain=True, precision="fp32")
    print(json.dumps({"way": "baseline", "clips_a_second": round(baseline, 1)}), flush=True)
    ways = {"default": {}, "checkpoint_activations": {"checkpoint_activations": True}}
    for way, settings in (ways | {"compile": {"compile": True}} if args.gpu else ways).items():
        try:
            rate = measure(args.gpu, args.at_once if args.gpu else min(args.at_once, 4), **settings)
            row = {"clips_a_second": round(rate, 1), "times_faster": round(rate / baseline, 2)}
            row |= {"share_of_target": round(rate / TARGET, 2)} if args.gpu else {}
        except DrivecapError as error:
            row = {"failed": str(error)}
        print(json.dumps({"way": way, **row}), flush=True)


if __name__ == "__main__":
    main()

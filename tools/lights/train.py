"""Train the light classifier, or score it: python tools/lights/train.py DATA [--score]"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
from examples import OTHER, backgrounds, example, real_lights
from safetensors.torch import save_file
from tqdm import tqdm, trange

from drivecap_ros.drive.types import Box
from drivecap_ros.model.checkpoint import shipped_models
from drivecap_ros.perception.light_network import LightNetwork
from drivecap_ros.perception.lights import CLASSES, LightReader
from drivecap_ros.runtime.runtime import Runtime

EXAMPLES, EPOCHS, BATCH = 70_000, 6, 128


def train(data: Path) -> None:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    lights, patches = real_lights(data / "traffic_lights" / "training"), backgrounds(data, random)
    pairs = [example(random, lights, patches) for _ in trange(EXAMPLES, desc="drawing")]
    crops, labels, loose = (torch.from_numpy(np.array(column)) for column in zip(*pairs, strict=True))
    network = LightNetwork(len(CLASSES)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(EXAMPLES).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=len(batches))
    for step, batch in enumerate(progress := tqdm(batches, desc="training")):
        logs, looseness = network(crops[batch].flip(2) if step % 2 else crops[batch])
        loss = torch.nn.functional.cross_entropy(logs, labels[batch], label_smoothing=0.02)
        loss += ((looseness - loose[batch].float()).square() * (labels[batch] != OTHER)).mean() * 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(weights, shipped_models() / "lights" / "model.safetensors")


def score(data: Path) -> None:
    reader = LightReader(Runtime("torch"))
    counts = np.zeros((3, len(CLASSES)), int)
    for label, images in enumerate(real_lights(data / "traffic_lights" / "test")):
        for image in images:
            counts[label, reader.read(image, [Box(0, 0, 1, 1)])[0].argmax()] += 1
    print("columns:", *CLASSES)
    for kind, row in zip(CLASSES, counts, strict=False):
        print(f"{kind!s:13}", row)
    print(f"accuracy {counts.trace() / counts.sum():.1%}, majority {counts.sum(1).max() / counts.sum():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds traffic_lights/, bddx/frames/ and activitynet/")
    parser.add_argument("--score", action="store_true", help="score the shipped weights on the test split")
    args = parser.parse_args()
    (score if args.score else train)(args.data)

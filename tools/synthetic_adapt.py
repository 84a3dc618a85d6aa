"""Synthetic weights and clips, for which test/golden holds the outputs of the ADAPT authors' code.

Run it to write such a model.bin: python -m tools.synthetic_adapt FOLDER [FRAMES]
"""

from __future__ import annotations

import json
import sys
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from drivecap_ros.model import published
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import HIDDEN
from drivecap_ros.model.word_pieces import WordPieces

GOLDEN = Path(__file__).parents[1] / "test" / "golden"
MASK, WORD_BIAS = "learn_vid_att.weight", "trans_encoder.cls.predictions.bias"


@cache
def golden(name: str) -> dict:
    return json.loads((GOLDEN / f"{name}.json").read_bytes())


def cases(frames: int) -> dict[str, dict]:
    return {case["name"]: case for case in golden(f"golden_t{frames}")["cases"]}


def numbers(key: str, seed: int, shape) -> np.ndarray:
    """16-bit values, four from each word of SplitMix64."""
    count = int(np.prod(shape))
    z = np.arange(1, count // 4 + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64((seed << 32) + zlib.crc32(key.encode()))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    return z.astype("<u8", copy=False).view("<u2")[:count].reshape(shape)


def filled(key: str, shape, fill: dict) -> torch.Tensor:
    levels = (fill["offset"] + fill["amp"] * (np.arange(65536) - 32767.5) / 32768).astype(np.float16)
    return torch.from_numpy(levels[numbers(key, fill["seed"], shape)])


def clip(number: int, frames: int, height: int = 224, width: int = 224) -> np.ndarray:
    tint, grid = numbers("clip.tint", number, 3) % 96, numbers("clip.grid", number, (16, 16, 3)) % 128
    t, y, x = np.ogrid[:frames, :height, :width]
    moving = grid[(y + number * t) // 16 % 16, (x + (2 * number + 1) * t) // 16 % 16]
    return (tint + moving + numbers("clip.noise", number, (frames, height, width, 3)) % 32).astype(np.uint8)


def weights(frames: int) -> dict[str, torch.Tensor]:
    """As the authors save them, before any case changes them."""
    within = np.indices((8, 7, 7)).reshape(3, -1).T
    index = torch.from_numpy((within[:, None] - within + [7, 6, 6]) @ [169, 13, 1])
    tensors = {}
    for entry in golden("state_dict")["tensors"]:
        shape = ((49 * frames // 2) ** 2, 1) if entry["key"] == MASK else entry["shape"]
        tensors[entry["key"]] = index if entry["buffer"] else filled(entry["key"], shape, entry["fill"])
    return tensors


def changes(base: dict[str, torch.Tensor], case: dict) -> dict[str, torch.Tensor]:
    """The mask and the word bias of a case."""
    bias = base[WORD_BIAS].clone()
    for token, value in case["set_bias"].items():
        bias[int(token)] = value
    mask = filled(MASK, base[MASK].shape, case["mask_fill"]) if "mask_fill" in case else base[MASK]
    return {WORD_BIAS: bias, MASK: mask}


def write(folder: Path, frames: int, case: str = "clip1") -> Path:
    base = weights(frames)
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(base | changes(base, cases(frames)[case]), folder / published.FILE_NAME)
    return folder / published.FILE_NAME


@torch.inference_mode()
def authors_caption(model, vocabulary: WordPieces, pixels: np.ndarray) -> tuple[list[int], float]:
    """Ids and confidence by the authors' algorithm: video and text pass every layer again for each token."""
    config, head = model.config, model.caption
    slots, limit = config.sentence_slots, config.sentence_slots * len(config.sentences)
    tokens, video_bias = model.encode(torch.from_numpy(pixels[None])), model.video_bias()
    ids, scores, ended = [vocabulary.start], [], 0
    while len(ids) < limit and ended < len(config.sentences):
        count = len(ids) + 1
        bias = torch.zeros(count + config.tokens, count + config.tokens)
        bias[:, :count] = HIDDEN
        bias[:count, :count].triu_(1)
        if config.cross_attention != "forward":
            bias[slots:count, :slots] = HIDDEN
        if video_bias is not None:
            bias[count:, count:] = video_bias
        text = head.embed(torch.tensor([[*ids, vocabulary.mask]]), torch.arange(count))
        x = torch.cat([text, head.project(tokens)], 1)
        for layer in head.stack:
            x = layer(x, layer.keys_values(x), bias)
        score, token = head.word_head(x[0, :count])[-1].log_softmax(-1).max(-1)
        scores.append(float(score))
        ids.append(int(token))
        ended += ids[-1] == vocabulary.end
        if ids[-1] == vocabulary.end and ended < len(config.sentences):
            ids += [vocabulary.pad] * (slots - len(ids)) + [vocabulary.start]
    if len(ids) == limit:
        ids[-1] = vocabulary.end
    return ids + [vocabulary.pad] * (limit - len(ids)), float(np.exp(np.mean(scores)))


def nameless_vocabulary(size: int = 30522) -> WordPieces:
    """BERT's special ids, without its download."""
    special = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]"}
    return WordPieces([special.get(index, f"w{index}") for index in range(size)])


@dataclass(frozen=True)
class InMemory(AdaptCheckpoint):
    """A model that is loaded already."""

    model: torch.nn.Module
    key: str

    def load(self):
        return self.model

    def fingerprint(self) -> str:
        return self.key


if __name__ == "__main__":
    print(write(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 32))

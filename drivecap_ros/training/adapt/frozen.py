"""What the encoder's frozen stages make of each clip, computed once and kept on disk."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import nn
from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.swin import VideoSwin
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.training.clips import Clips

_VERSION = 1  # part of the folder's name, so another version's files are never read


def freeze(swin: VideoSwin, stages: int) -> str:
    """Stop the first `stages` from learning, and give a name that changes with their weights."""
    frozen = nn.ModuleList(module for step in swin.steps()[:stages] for module in step).requires_grad_(False)
    digest = hashlib.sha256()
    for weight in frozen.parameters():
        digest.update(weight.numpy().tobytes())
    return f"encoded-v{_VERSION}-{stages}-{digest.hexdigest()[:16]}"


class EncodedClips:
    """One file a clip, with its signals, so that neither a frame nor a bag is read again."""

    def __init__(self, clips: Clips, swin: VideoSwin, stages: int, folder: Path) -> None:
        self._clips, self._folder = clips, folder
        folder.mkdir(parents=True, exist_ok=True)
        # Each process starts elsewhere and skips what is there, so they share the work if they share a disk.
        state = PartialState()
        order = np.roll(np.arange(len(clips)), -(len(clips) * state.process_index // state.num_processes))
        missing = [index for index in order.tolist() if not self._path(index).exists()]
        swin.to(state.device).eval()
        hidden = None if missing and state.is_main_process else True
        for index in tqdm(missing, "encoding", unit="clip", disable=hidden):
            if self._path(index).exists():
                continue
            clip = clips[index]
            with torch.no_grad():
                encoded = swin(torch.tensor(clip.frames[None], device=state.device), slice(stages))[0].half()
            if not encoded.isfinite().all():
                raise DrivecapError(f"the frozen stages give no float16 numbers for {clip.id}; freeze fewer")
            with staged(self._path(index)) as temporary:
                temporary.write_bytes(save({"encoded": encoded.cpu().numpy(), "signals": clip.signals}))

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Float16 (tokens, width), and the clip's signals."""
        try:
            arrays = load((path := self._path(index)).read_bytes())
        except SafetensorError as error:
            path.unlink()
            raise DrivecapError(f"{path} was damaged and is now removed; run again to resume") from error
        return arrays["encoded"], arrays["signals"]

    def _path(self, index: int) -> Path:
        name = hashlib.sha256(self._clips.key(index).encode()).hexdigest()[:32]
        return self._folder / f"{name}.safetensors"

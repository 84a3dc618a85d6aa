"""Frame features: the paper's precomputed arrays, or a CLIP-style model's view of the pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Image
from drivecap_ros.sources.video import Video
from drivecap_ros.story import pretrained
from drivecap_ros.story.cache import remembered

PICTURES_A_FRAME = 12
"""How many of ALFRED's pictures the paper takes as one frame."""
_PARTS = "resnet200", "i3d.rgb", "i3d.flow"
_CACHE = "frames-1"
_BATCH = 16
_PSEUDO_LABELS = 3


def array_files(folder: Path, name: str) -> list[Path]:
    """`NAME.npy`, or else the three parts that are published with the paper's baseline."""
    whole = folder / f"{name}.npy"
    return [whole] if whole.is_file() else [folder / part / f"{name}.mp4.npy" for part in _PARTS]


def read_arrays(folder: Path, name: str) -> NDArray[np.float32]:
    """(T, features)"""
    try:
        frames = np.concatenate([np.load(file) for file in array_files(folder, name)], 1, dtype=np.float32)
        if frames.ndim != 2 or not frames.size or not np.isfinite(frames).all():
            raise ValueError("expected finite numbers, with a row for each frame")
    except (OSError, EOFError, TypeError, ValueError) as error:
        raise DrivecapError(f"{folder}: cannot read the features of {name} ({error})") from error
    return frames


def _middles(length: float, count: int) -> NDArray[np.floating]:
    return (np.arange(count) + 0.5) * length / count


def _pictures(path: Path) -> Iterator[Image]:
    """One for each second of a video, or for each twelve pictures in a folder."""
    if path.is_dir():
        from PIL import Image as Picture

        files = sorted(file for file in path.iterdir() if file.suffix in (".jpg", ".png"))
        for index in _middles(len(files), math.ceil(len(files) / PICTURES_A_FRAME)):
            yield np.array(Picture.open(files[int(index)]).convert("RGB"))
        return
    video = Video(path)
    moments = _middles(video.duration, max(1, round(video.duration)))
    repeats = np.bincount(video.times.searchsorted(moments, "right") - 1, minlength=len(video.times))
    for frame in video.frames(repeats > 0):
        yield from [frame.load()] * repeats[video.times.searchsorted(frame.t)]


class FrameEncoder:
    """A CLIP-style model, by hub name or folder. It is loaded only for what the cache lacks."""

    def __init__(self, name: str) -> None:
        self._name, self._identity = name, pretrained.identity(name)

    def frames(self, path: Path) -> NDArray[np.float32]:
        """(T, features), each of unit length, for a video or a folder of pictures."""
        key = f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"
        (made,) = remembered(_CACHE, f"frames {self._identity}", [key], lambda _: [self._seen(path)])
        width = int.from_bytes(made[:4], "little")
        return np.frombuffer(made, "<f4", offset=4).reshape(-1, width).copy()

    def objects(self, names: Sequence[str]) -> NDArray[np.float32]:
        """(names, features), to compare with frames."""
        prompts = [f"a photo of a {name.lower()}." for name in names]
        made = remembered(_CACHE, f"text {self._identity}", prompts, self._read)
        return np.stack([np.frombuffer(vector, "<f4") for vector in made])

    @cached_property
    def _model(self) -> Any:
        model = pretrained.load_model("AutoModel", self._name)
        if not (hasattr(model, "get_image_features") and hasattr(model, "get_text_features")):
            raise DrivecapError(f"{self._name} is no CLIP-style model: it must embed both images and text")
        return model.requires_grad_(False).to(pretrained.device())

    @cached_property
    def _processor(self) -> Any:
        return pretrained.load("AutoProcessor", self._name)

    def _seen(self, path: Path) -> bytes:
        model, pictures, rows = self._model, _pictures(path), []
        while batch := list(islice(pictures, _BATCH)):
            inputs = self._processor(images=batch, return_tensors="pt", input_data_format="channels_last")
            rows.append(_unit(model.get_image_features(**inputs.to(model.device))))
        if not rows:
            raise DrivecapError(f"{path}: holds no pictures")
        return int(rows[0].shape[1]).to_bytes(4, "little") + np.concatenate(rows).tobytes()

    def _read(self, prompts: list[str]) -> list[bytes]:
        model = self._model
        # SigLIP pools its last position, so it must be padded as it was in training.
        length = model.config.text_config.max_position_embeddings
        inputs = self._processor(
            text=prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return [vector.tobytes() for vector in _unit(model.get_text_features(**inputs.to(model.device)))]


def _unit(output: Any) -> NDArray[np.float32]:
    vectors = getattr(output, "pooler_output", output).cpu().numpy()  # a bare tensor before transformers 5
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("<f4")


def pseudo_labels(frames: NDArray[np.float32], objects: NDArray[np.float32]) -> NDArray[np.bool_]:
    """(T, objects): the three that each frame is most like."""
    ranks = (-frames @ objects.T).argsort(1).argsort(1)
    return ranks < _PSEUDO_LABELS

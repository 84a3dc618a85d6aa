"""Gives a data set's scripts their frames, and their objects as a CLIP-style model sees them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story.features import FrameEncoder, array_files, pseudo_labels, read_arrays
from drivecap_ros.story.snippets import snippets_of
from drivecap_ros.training.story.episodes import Episode, Script

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Features:
    arrays: str = ""
    """A folder of precomputed features, counted from the data folder."""
    encoder: str = ""
    """A CLIP-style model. It gives the pseudo-labels and, unless there are arrays, the features."""
    objects: tuple[str, ...] = ()
    """What the pseudo-labels are chosen from."""

    def __post_init__(self) -> None:
        if self.objects and not self.encoder:
            raise ValueError("objects need an encoder to find them")


def filmed(
    scripts: Sequence[Script], folder: Path, pixels: Mapping[str, Path], features: Features
) -> list[Episode]:
    """`pixels` has each name's video or folder of pictures. Scripts whose files are missing are left out."""
    encoder, arrays = FrameEncoder(features.encoder), folder / features.arrays
    needs_pixels = features.objects or not features.arrays
    present = [
        script
        for script in scripts
        if (not needs_pixels or script.name in pixels)
        and (not features.arrays or all(file.is_file() for file in array_files(arrays, script.name)))
    ]
    wanted = " and ".join(["footage"] * bool(needs_pixels) + [f"arrays in {arrays}"] * bool(features.arrays))
    if not present:
        raise DrivecapError(f"{folder}: none of the {len(scripts)} annotated videos has {wanted}")
    if len(present) < len(scripts):
        _log.warning("only %d of %d annotated videos have %s", len(present), len(scripts), wanted)

    objects = encoder.objects(features.objects) if features.objects else None
    episodes = []
    for script in tqdm(present, "encoding", unit="video", leave=False, disable=None, delay=5):
        labels = np.zeros((len(script.spans), 0), bool)
        if needs_pixels:  # now, so that training only reads the cache
            seen = encoder.frames(pixels[script.name])
            if objects is not None:
                snippets = snippets_of(script.spans, script.duration, len(seen))
                labels = snippets @ pseudo_labels(seen, objects) > 0
        if features.arrays:
            episodes.append(Episode(script, labels, partial(read_arrays, arrays, script.name)))
        else:
            episodes.append(Episode(script, labels, partial(encoder.frames, pixels[script.name])))
    return episodes

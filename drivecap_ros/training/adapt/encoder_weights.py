"""Pretrained weights for the encoder, from any of the layouts in which Swin is published. Nothing is run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from drivecap_ros.drive.errors import DrivecapError, listed
from drivecap_ros.model.hub import locate_pretrained
from drivecap_ros.model.published import unpickled
from drivecap_ros.model.swin import VideoSwin

_FILE_NAME = "model.safetensors"
_PATCH_WEIGHT, _PATCH_FRAMES, _LAGS = "patch_embed.proj.weight", 2, 15
_UNUSED = re.compile(r"(cls_head|head|classifier)\.|.*\.(relative_position_index|attn_mask)$")

# Their names to those of the original release, applied in order.
_RENAMES: tuple[tuple[str, Any], ...] = (
    (r"^(swin\.|backbone\.)", ""),
    # torchvision
    (r"^features\.([0246])\.", lambda match: f"layers.{int(match[1]) // 2}.blocks."),
    (r"^features\.([135])\.", lambda match: f"layers.{int(match[1]) // 2}.downsample."),
    (r"\.mlp\.0\.", ".mlp.fc1."),
    (r"\.mlp\.3\.", ".mlp.fc2."),
    # transformers
    (r"^embeddings\.patch_embeddings\.projection\.", "patch_embed.proj."),
    (r"^embeddings\.", "patch_embed."),
    (r"^encoder\.", ""),
    (r"^layernorm\.", "norm."),
    (r"\.layernorm_before\.", ".norm1."),
    (r"\.layernorm_after\.", ".norm2."),
    (r"\.attention\.output\.dense\.", ".attn.proj."),
    (r"\.attention\.self\.", ".attn."),
    (r"\.intermediate\.dense\.", ".mlp.fc1."),
    (r"\.output\.dense\.", ".mlp.fc2."),
)


def load_encoder(swin: VideoSwin, source: str) -> None:
    """`source` is a file, a folder, the name of torchvision's weights, or a model on Hugging Face."""
    weights = _in_our_layout(_read(source))
    if _PATCH_WEIGHT not in weights:
        raise DrivecapError(f"encoder: {source} is not a Swin: it has {listed(list(weights))}")
    if weights[_PATCH_WEIGHT].ndim == 4:
        weights = inflated(weights)
    ours = swin.state_dict()
    if misfits := [
        name
        for name in ours | weights
        if name not in ours or name not in weights or ours[name].shape != weights[name].shape
    ]:
        blocks = [f"layers.{stage}.blocks." for stage in range(4)]
        depths = [sum(name.startswith(b) and name.endswith("norm1.bias") for name in weights) for b in blocks]
        raise DrivecapError(
            f"encoder: {source} has swin_width {len(weights[_PATCH_WEIGHT])} and swin_depths {depths}, "
            f"and does not fit the model at {listed(misfits)}"
        )
    swin.load_state_dict(weights)


def inflated(image: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """An image Swin as a video one, which gives the image's features for a clip that stands still.

    A patch is the mean of its two frames, and attention has the same bias however far apart two frames are.
    """
    video = dict(image)
    video[_PATCH_WEIGHT] = torch.stack([image[_PATCH_WEIGHT] / _PATCH_FRAMES] * _PATCH_FRAMES, 2)
    return video | {name: table.repeat(_LAGS, 1) for name, table in image.items() if name.endswith("_table")}


def _in_our_layout(theirs: Mapping[str, Any]) -> dict[str, Tensor]:
    weights = {}
    for name, tensor in theirs.items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, str(name))
        if torch.is_tensor(tensor) and not _UNUSED.match(name):
            weights[name] = tensor
    for name in list(weights):
        parts = [name.replace(".query.", f".{part}.") for part in ("query", "key", "value")]
        if ".attn.query." in name and all(part in weights for part in parts):
            weights[name.replace(".query.", ".qkv.")] = torch.cat([weights.pop(part) for part in parts])
    return weights


def _read(source: str) -> Mapping[str, Any]:
    path = Path(source)
    if path.is_dir():
        path /= _FILE_NAME
    elif re.fullmatch(r"Swin3D_\w+\.\w+", source):
        return _from_torchvision(source)
    elif not path.exists() and re.fullmatch(r"[\w-]+/[\w-]+(@\w+)?", source):
        path = locate_pretrained("encoder", source, [_FILE_NAME])[0] / _FILE_NAME
    if not path.is_file():
        raise DrivecapError(f"encoder: {path}: no such file")
    try:
        content = load_file(path) if path.suffix == ".safetensors" else unpickled(path, mmap=False)
    except SafetensorError as error:
        raise DrivecapError(f"encoder: {path} is damaged ({error})") from error
    if not isinstance(content, dict):
        raise DrivecapError(f"encoder: {path} holds a {type(content).__name__}, not named tensors")
    inner = content.get("state_dict", content.get("model"))  # the original releases wrap theirs
    return inner if isinstance(inner, dict) else content


def _from_torchvision(name: str) -> Mapping[str, Any]:
    from torchvision.models import get_weight

    try:
        return get_weight(name).get_state_dict(check_hash=True, weights_only=True)
    except (KeyError, OSError, RuntimeError, ValueError) as error:
        raise DrivecapError(f"encoder: cannot get torchvision's {name} ({error}); give a file") from error

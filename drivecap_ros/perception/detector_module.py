"""A Hugging Face detector as a graph, from 8-bit pixels to scores for the things that we look for."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from drivecap_ros.drive.errors import DrivecapError, first_line

_MARGIN, _LIFT = 1 / 7, 0.1 / 7  # shares of the input's height


class DetectorModule(torch.nn.Module):
    """Each of `groups` lists the labels that count as one thing."""

    def __init__(self, folder: Path, groups: Sequence[Sequence[str]]) -> None:
        super().__init__()
        try:
            self.model = _load(folder)
            settings = json.loads((folder / "preprocessor_config.json").read_bytes())
        except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
            raise DrivecapError(f"cannot load {folder} as an object detector: {first_line(error)}") from error
        normalise = settings.get("do_normalize", True)
        mean = settings.get("image_mean", [0.485, 0.456, 0.406]) if normalise else 0.0
        std = settings.get("image_std", [0.229, 0.224, 0.225]) if normalise else 1.0
        # As buffers, these follow the weights to another device or precision.
        self.mean, self.std = (torch.nn.Buffer(255.0 * torch.tensor(values)) for values in (mean, std))
        names = self.model.config.id2label or {}
        labels = [label.lower().replace("_", " ") for _, label in sorted(names.items())]
        members = [[float(label in group) for group in groups] for label in labels]
        self.members = torch.nn.Buffer(torch.tensor(members))
        # A detector that is blind to cars or people would report a clear road.
        known = [group for group, count in zip(groups, self.members.sum(0), strict=True) if count]
        for needed in ("car", "person"):
            if not any(needed in group for group in known):
                raise DrivecapError(f"the detector in {folder} has no label for '{needed}'")
        self.margin = 0.0
        for module in list(self.model.modules()):
            if type(getattr(module, "mlp", None)).__name__ == "DetrMLP":
                module.mlp = _FeedForward(module.mlp)
            if type(module).__name__ == "DetrSinePositionEmbedding":
                self.margin = _MARGIN
                module.register_forward_hook(lambda _, __, positions: _band_positions(positions))

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(n, height, width, 3) RGB -> scores (n * queries, groups), centre-size boxes (n * queries, 4)."""
        normalised = (pixels.to(self.mean.dtype) - self.mean) / self.std
        output = self.model(pixel_values=normalised.permute(0, 3, 1, 2))
        logits = output.logits.flatten(0, 1)
        x, y, width, height = output.pred_boxes.flatten(0, 1).float().unbind(-1)
        taller = 1 + 2 * self.margin
        boxes = torch.stack([x, y * taller - self.margin, width, height * taller], -1)
        if logits.shape[-1] > len(self.members):  # DETR has a last class for "no object"
            return logits.softmax(-1)[:, :-1] @ self.members, boxes
        return (logits.sigmoid()[:, :, None] * self.members).amax(1), boxes


class _FeedForward(torch.nn.Module):
    """DETR's feed-forward block as 1x1 convolutions. With AVX2, only those run faster in int8."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.pointwise = torch.nn.Sequential(_pointwise(mlp.fc1), mlp.activation_fn, _pointwise(mlp.fc2))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """(n, tokens, channels), in and out."""
        return self.pointwise(tokens[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]


def _pointwise(linear: torch.nn.Linear) -> torch.nn.Conv2d:
    convolution = torch.nn.Conv2d(linear.in_features, linear.out_features, 1)
    convolution.load_state_dict({"weight": linear.weight[:, :, None, None], "bias": linear.bias})
    return convolution


def _band_positions(positions: torch.Tensor) -> torch.Tensor:
    """DETR's position code (n, channels, rows, columns), as if the input were a band of a taller image.

    DETR never saw so few rows in training. Left alone, it cuts 7 pixels off the top of every box, which
    is the whole red lamp of a distant light.
    """
    count, channels, rows, columns = (int(length) for length in positions.shape)
    y = (torch.arange(1, rows + 1, device=positions.device) / rows + _MARGIN - _LIFT) / (1 + 2 * _MARGIN)
    angles = 2 * math.pi * y / 10000 ** torch.arange(0, 1, 4 / channels, device=positions.device)[:, None]
    code = torch.stack([angles.sin(), angles.cos()], 1).reshape(1, -1, rows, 1).expand(count, -1, -1, columns)
    return torch.cat([code.to(positions.dtype), positions[:, channels // 2 :]], 1)


def _load(folder: Path) -> transformers.PreTrainedModel:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.use_pretrained_backbone = False  # its weights are in the checkpoint; timm would fetch them again
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        folder, config=config, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
    return model

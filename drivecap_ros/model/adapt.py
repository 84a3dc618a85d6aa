"""The adapt model: Video Swin and a learned video mask in front of the two heads."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from drivecap_ros.model.config import CLIP_SIDE, HIDDEN, AdaptConfig
from drivecap_ros.model.heads import CaptionHead, ControlHead
from drivecap_ros.model.swin import VideoSwin

_NEGLIGIBLE = 25.0  # a thousand keys that score this much lower weigh less than float32 can show
_SPREAD_MARGIN = 4.0  # for clips that spread the scores more than the probe does


class Adapt(nn.Module):
    def __init__(self, config: AdaptConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.swin = VideoSwin(config.frames, config.swin_width, config.swin_depths, config.drop_path)
        self.project = nn.Linear(self.swin.norm.normalized_shape[0], config.heads.token_width)
        self.caption = CaptionHead(config.heads, vocabulary_size, config.sentence_slots)
        self.control = ControlHead(config.heads, len(config.signals)) if config.signals else None
        learned = config.video_mask != "none"
        self.video_mask = nn.Parameter(torch.randn(config.tokens, config.tokens)) if learned else None

    def encode(self, clips: Tensor) -> Tensor:
        """(B, T, 224, 224, 3) 8-bit RGB -> the tokens (B, N, token_width) that both heads read."""
        return self.project(self.swin(clips))

    def video_bias(self) -> Tensor | None:
        """(1, 1, N, N): what the learned mask adds to the scores between video tokens."""
        if self.video_mask is None:
            return None
        visible = self.video_mask.float().sigmoid()
        if self.config.video_mask == "hard":
            visible = (visible >= 0.5).float()
        others = 1 - torch.eye(len(visible), device=visible.device)
        return (HIDDEN * (1 - visible) * others)[None, None]

    @torch.no_grad()
    def mask_is_closed(self) -> bool:
        """Whether each video token attends to itself alone, as it does unless training opened the mask."""
        if (bias := self.video_bias()) is None:
            return False
        least_penalty = -float(bias[0, 0].fill_diagonal_(HIDDEN).max())
        return least_penalty > _NEGLIGIBLE and (
            least_penalty > _NEGLIGIBLE + _SPREAD_MARGIN * self._score_spread()
        )

    def _score_spread(self) -> float:
        """The most by which a video token prefers another to itself, on two frames of coloured blocks."""
        with torch.device("meta"):
            swin = VideoSwin(2, self.config.swin_width, self.config.swin_depths).eval()
        swin.load_state_dict(self.swin.state_dict(), assign=True)
        blocks = np.random.RandomState(0).randint(0, 256, (1, 2, 8, 8, 3), np.uint8)
        clip = torch.from_numpy(blocks.repeat(CLIP_SIDE // 8, 2).repeat(CLIP_SIDE // 8, 3))
        x, spread = self.caption.project(self.project(swin(clip))), 0.0
        for layer in self.caption.stack[:-1]:
            query, (keys, values) = layer.queries(x), layer.keys_values(x)
            scores = query @ keys.transpose(-1, -2) / keys.shape[-1] ** 0.5
            spread = max(spread, float((scores.amax(-1) - scores.diagonal(0, -2, -1)).max()))
            x = layer.finish(x, values)
        return spread

"""The adapt model: Video Swin and a learned video mask in front of the two heads."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivecap_ros.model.config import HIDDEN, AdaptConfig
from drivecap_ros.model.heads import CaptionHead, ControlHead
from drivecap_ros.model.swin import VideoSwin

_NEGLIGIBLE = 25.0  # a thousand keys that score this much lower weigh less than float32 can show
_SPREAD_MARGIN = 4.0  # for clips that spread the scores more than the probe does


def with_signals(tokens: Tensor, embed: nn.Module | None, readings: Tensor | None) -> Tensor:
    """What the caption head reads: the video's tokens, and one for each row of `readings` (B, inputs, T)."""
    return tokens if embed is None else torch.cat([tokens, embed(readings).to(tokens.dtype)], 1)


class Positions(nn.Module):
    """Gives each token a learned vector for its time and one for its place, and a gain for its time.

    With the gains, a plain mean over the tokens already tells what came first from what came last.
    """

    def __init__(self, config: AdaptConfig) -> None:
        super().__init__()
        times, width = config.frames // 2, config.heads.token_width
        self.time = nn.Parameter(0.5 * torch.randn(times, 1, width))
        self.gain = nn.Parameter(torch.randn(times, 1, width).sign())
        self.place = nn.Parameter(0.5 * torch.randn(config.tokens // times, width))

    def forward(self, tokens: Tensor) -> Tensor:
        by_time = tokens.unflatten(1, (len(self.time), -1))
        return (by_time * self.gain + self.time + self.place).flatten(1, 2)


class CentredProjection(nn.Linear):
    """Projects how each token differs from what is `usual` at its place. Training sets that, if it can."""

    def __init__(self, width: int, config: AdaptConfig) -> None:
        super().__init__(width, config.heads.token_width)
        self.usual = nn.Buffer(torch.zeros(config.tokens // (config.frames // 2), width))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward((input.unflatten(1, (-1, len(self.usual))) - self.usual).flatten(1, 2))


class Adapt(nn.Module):
    def __init__(self, config: AdaptConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config, heads = config, config.heads
        self.swin = VideoSwin(
            config.frames, config.swin_width, config.swin_depths, config.drop_path, config.side
        )
        width = self.swin.norm.normalized_shape[0]
        self.project = (
            CentredProjection(width, config) if config.positions else nn.Linear(width, heads.token_width)
        )
        self.positions = Positions(config) if config.positions else nn.Identity()
        self.embed_signals = nn.Linear(config.frames, heads.token_width) if config.input_signals else None
        self.caption = (
            CaptionHead(heads, vocabulary_size, config.sentence_slots) if config.sentences else None
        )
        self.control = ControlHead(heads, len(config.signals)) if config.signals else None
        learned = config.sentences and config.video_mask != "none"
        self.video_mask = nn.Parameter(torch.randn(config.tokens, config.tokens)) if learned else None

    def encode(self, clips: Tensor, first_stage: int = 0) -> Tensor:
        """(B, T, side, side, 3) 8-bit RGB -> the tokens (B, N, token_width) that both heads read.

        With `first_stage`, `clips` is what the stages before it gave.
        """
        return self.positions(self.project(self.swin(clips, slice(first_stage, None))))

    def openness(self) -> Tensor:
        """(N, N): how far the learned mask lets a token see each other one, with zeros for itself."""
        assert self.video_mask is not None
        others = 1 - torch.eye(len(self.video_mask), device=self.video_mask.device)
        return self.video_mask.float().sigmoid() * others

    def video_bias(self) -> Tensor | None:
        """(1, 1, M, M): what the learned mask adds to the scores between the video's and signals' tokens."""
        if self.video_mask is None:
            return None
        visible = self.openness()
        if self.config.video_mask == "hard":
            visible = (visible >= 0.5).float()
        bias = HIDDEN * (1 - visible - torch.eye(len(visible), device=visible.device))
        # As for the authors, the mask lies over the last N tokens, and so leaves the first ones open.
        extra = len(self.config.input_signals)
        return F.pad(bias, (extra, 0, extra, 0))[None, None]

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
        assert self.caption is not None
        side = self.config.side
        with torch.device("meta"):
            swin = VideoSwin(2, self.config.swin_width, self.config.swin_depths, side=side).eval()
        swin.load_state_dict(self.swin.state_dict(), assign=True)
        blocks = np.random.RandomState(0).randint(0, 256, (1, 2, 8, 8, 3), dtype=np.uint8)
        clip = torch.from_numpy(blocks.repeat(side // 8, 2).repeat(side // 8, 3))
        tokens = self.project(swin(clip))
        if self.config.positions:
            tokens = self.positions(tokens.repeat(1, self.config.frames // 2, 1))
        x, spread = self.caption.project(tokens), 0.0
        for layer in self.caption.stack[:-1]:
            query, (keys, values) = layer.queries(x), layer.keys_values(x)
            scores = query @ keys.transpose(-1, -2) / keys.shape[-1] ** 0.5
            spread = max(spread, float((scores.amax(-1) - scores.diagonal(0, -2, -1)).max()))
            x = layer.finish(x, values)
        return spread

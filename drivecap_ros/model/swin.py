"""Video Swin: the encoder of the adapt model. Parameters have the names of the original release.

Shapes: B clips, T frames, C channels, W windows of m tokens, H attention heads. Within a stage the tokens
stay in the window order of the block that last ran, so that rolling, cutting and undoing both is one gather.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivecap_ros.model.config import CLIP_SIDE, SWIN_HEAD_WIDTH

_PATCH = 2, 4, 4
_WINDOW = np.array([8, 7, 7])
_WRAPPED = -100.0
_NEVER = 1e30
_ALL = slice(None)
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CPU_WINDOWS = 8  # at a time, or the first stage's bias alone takes 300 MB


def _constant(array: np.ndarray) -> nn.Buffer:
    return nn.Buffer(torch.from_numpy(np.ascontiguousarray(array)), persistent=False)


def _traced_for_openvino() -> bool:
    return torch.jit.is_tracing() and not torch.onnx.is_in_onnx_export()


def _positions(shape: np.ndarray) -> np.ndarray:
    """(tokens, 3): time, row and column."""
    return np.indices(shape.tolist()).reshape(3, -1).T


class Windows(nn.Module):
    """One way of cutting a grid into windows."""

    def __init__(self, grid: np.ndarray, shifted: bool) -> None:
        super().__init__()
        size = np.minimum(grid, _WINDOW)
        counts = -(-grid // size)
        shift = np.where(grid > _WINDOW, _WINDOW // 2, 0) * shifted
        unrolled = _positions(counts)[:, None] * size + _positions(size) + shift  # (W, m, 3)
        origin = unrolled % (counts * size)
        real = (origin < grid).all(-1).ravel()
        self.count, self.size = unrolled.shape[:2]
        self.token_at = np.ravel_multi_index(tuple(origin.reshape(-1, 3).T), grid.tolist(), "clip")
        """For each place in the windows, the token of the grid that it holds. Padding holds any."""
        self.place_of = np.flatnonzero(real)[np.argsort(self.token_at[real])]
        self.real = None if real.all() else _constant(real[:, None].astype(np.float32))

        side = (unrolled != origin) @ [4, 2, 1]
        apart = side[:, None, :, None] != side[:, None, None, :]
        self.penalty = _constant(apart * np.float32(_WRAPPED)) if shift.any() else None

        # The position bias is the same for all pairs of frames that are equally far apart.
        frames, area = int(size[0]), int(size[1:].prod())
        queries = _positions(size + np.array([frames - 1, 0, 0])) - [frames - 1, 0, 0]
        self.table_rows = _constant((queries[:, None] - _positions(size)[:area] + _WINDOW - 1) @ [169, 13, 1])
        """(lags * area, area): for a query that is so many frames after the keys of one frame."""
        self.lag_rows = _constant(np.arange(self.size)[:, None] + area * np.arange(frames)[::-1])
        """(m, frames): which of those rows a query uses for each frame's keys."""


class WindowAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // SWIN_HEAD_WIDTH
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(torch.empty(15 * 13 * 13, self.heads))
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)

    def position_bias(self, windows: Windows, x: Tensor) -> Tensor:
        """(1, H, m, m), copied together from whole rows on every call. Kept, they would take 230 MB."""
        by_lag = self.relative_position_bias_table.T.index_select(1, windows.table_rows.flatten())
        rows = windows.lag_rows.flatten()
        if _traced_for_openvino():
            rows = rows + (x[0, 0, 0] > _NEVER).long()  # OpenVINO keeps whatever depends on no input
        bias = by_lag.reshape(self.heads, *windows.table_rows.shape).index_select(1, rows)
        return bias.reshape(1, self.heads, windows.size, windows.size)

    def forward(self, x: Tensor, windows: Windows) -> Tensor:
        """(B, W * m, C) in window order -> the same."""
        bias = self.position_bias(windows, x)
        by_token = self.qkv(x).reshape(-1, windows.size, 3, self.heads, SWIN_HEAD_WIDTH)
        qkv = by_token.permute(2, 0, 3, 1, 4)
        if windows.penalty is None:
            query, key, value = qkv.unbind()
            if windows.size == self.heads:  # OpenVINO loses that permutation when its axes are equally long
                query, key, value = (part.transpose(1, 2) for part in by_token.unbind(2))
            seen = F.scaled_dot_product_attention(query, key, value, bias)
        elif _traced_for_openvino():
            seen = _traced_attention(qkv, bias, windows.penalty)
        else:
            seen = _shifted_attention(qkv.unflatten(1, (-1, windows.count)), bias, windows.penalty)
        return self.proj(seen.transpose(1, 2).reshape(x.shape))


def _traced_attention(qkv: Tensor, bias: Tensor, penalty: Tensor) -> Tensor:
    """The form that OpenVINO fuses into one kernel, which never writes out the sum of the two biases."""
    batched = int(qkv.shape[1]) > len(penalty)
    query, key, value = (qkv.unflatten(1, (-1, len(penalty))) if batched else qkv).unbind()
    scores = query @ key.transpose(-1, -2) * SWIN_HEAD_WIDTH**-0.5 + bias + penalty
    return (scores.softmax(-1) @ value).flatten(0, -4)


def _shifted_attention(qkv: Tensor, bias: Tensor, penalty: Tensor) -> Tensor:
    """(3, B, W, H, m, D) -> (B * W, H, m, D). Windows count as heads, so that all clips share one bias."""
    step = len(penalty) if qkv.is_cuda or torch.jit.is_tracing() else _CPU_WINDOWS
    parts = []
    for part, wrapped in zip(qkv.split(step, 2), penalty.split(step), strict=True):
        query, key, value = part.flatten(2, 3).unbind()
        seen = F.scaled_dot_product_attention(query, key, value, (bias + wrapped).flatten(0, 1)[None])
        parts.append(seen.unflatten(1, (len(wrapped), -1)))
    return (torch.cat(parts, 1) if len(parts) > 1 else parts[0]).flatten(0, 1)


class Block(nn.Module):
    def __init__(self, width: int, drop_path: float) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.norm1 = nn.LayerNorm(width)
        self.attn = WindowAttention(width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})

    def forward(self, x: Tensor, windows: Windows) -> Tensor:
        normed = self.norm1(x) if windows.real is None else self.norm1(x) * windows.real
        x = x + self._dropped(self.attn(normed, windows))
        return x + self._dropped(self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.norm2(x)))))

    def _dropped(self, branch: Tensor) -> Tensor:
        """Stochastic depth, clip by clip."""
        if not self.training:
            return branch
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1), self.drop_path)


class Downsample(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        """Joins each four tokens in a row."""
        return self.reduction(self.norm(x.reshape(x.shape[0], -1, self.reduction.in_features)))


class Stage(nn.Module):
    def __init__(self, grid: np.ndarray, width: int, drop_paths: Sequence[float], last: bool) -> None:
        super().__init__()
        self._blocks = [Block(width, drop_path) for drop_path in drop_paths]
        self.blocks = nn.ModuleList(self._blocks)
        self.downsample = None if last else Downsample(width)
        self.plain, self.shifted = Windows(grid, False), Windows(grid, True)

        leaving = np.arange(grid.prod())
        if not last:  # each 2 x 2 group, column by column
            leaving = leaving.reshape(-1, 2, grid[2] // 2, 2).transpose(0, 2, 3, 1).ravel()
        self.enter = _constant(self.plain.token_at)
        self.to_shifted = _constant(self.plain.place_of[self.shifted.token_at])
        self.to_plain = _constant(self.shifted.place_of[self.plain.token_at])
        self.leave = _constant((self.plain if len(drop_paths) % 2 else self.shifted).place_of[leaving])

    def forward(self, x: Tensor) -> Tensor:
        """(B, tokens, C), by time, row and column -> (B, tokens / 4, 2 C) in that order, unless last."""
        for depth, block in enumerate(self._blocks):
            if depth % 2:
                x = block(x.index_select(1, self.to_shifted), self.shifted)
            else:
                x = block(x.index_select(1, self.to_plain if depth else self.enter), self.plain)
        x = x.index_select(1, self.leave)
        return x if self.downsample is None else self.downsample(x)


class PatchEmbedding(nn.Module):
    def __init__(self, width: int, side: int = CLIP_SIDE) -> None:
        super().__init__()
        self.side = side
        self.proj = nn.Conv3d(3, width, _PATCH, _PATCH)
        self.norm = nn.LayerNorm(width)
        self.mean, self.std = (
            _constant(255 * np.tile(np.array(rgb, np.float32), np.prod(_PATCH))) for rgb in (_MEAN, _STD)
        )

    def forward(self, clips: Tensor) -> Tensor:
        """The patches do not overlap, so the convolution is one matrix product."""
        frames, rows, columns = _PATCH
        pixels = clips.to(self.mean.dtype).reshape(
            -1, frames, self.side // rows, rows, self.side // columns, 3 * columns
        )
        patches = pixels.permute(0, 2, 4, 1, 3, 5).reshape(clips.shape[0], -1, self.mean.numel())
        weight = self.proj.weight.permute(0, 2, 3, 4, 1).flatten(1)
        return self.norm(F.linear((patches - self.mean) / self.std, weight, self.proj.bias))


class VideoSwin(nn.Module):
    def __init__(
        self, frames: int, width: int, depths: Sequence[int], drop_path: float = 0.0, side: int = CLIP_SIDE
    ) -> None:
        super().__init__()
        self.patch_embed = PatchEmbedding(width, side)
        grid = np.array([frames, side, side]) // _PATCH
        rates = np.split(np.linspace(0, drop_path, sum(depths)), np.cumsum(depths)[:-1])
        self._stages = [
            Stage(grid // [1, 2**i, 2**i], width * 2**i, rate.tolist(), i == len(depths) - 1)
            for i, rate in enumerate(rates)
        ]
        self.layers = nn.ModuleList(self._stages)
        self.norm = nn.LayerNorm(width * 2 ** (len(depths) - 1))

    def steps(self) -> list[list[nn.Module]]:
        """What runs in each stage."""
        steps: list[list[nn.Module]] = [[stage] for stage in self._stages]
        steps[0].insert(0, self.patch_embed)
        steps[-1].append(self.norm)
        return steps

    def forward(self, x: Tensor, stages: slice = _ALL) -> Tensor:
        """(B, T, side, side, 3) 8-bit RGB -> (B, N, 8 width), or the part of that way through `stages`."""
        for module in chain.from_iterable(self.steps()[stages]):
            x = module(x)
        return x

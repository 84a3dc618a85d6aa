"""The caption head as the graph that decoding runs."""

from __future__ import annotations

from torch import Tensor, nn

from drivecap_ros.model.heads import CaptionHead


class TextGraph(nn.Module):
    """Feeds a few tokens. Gives logits (B, vocabulary) at the last, and keys and values of the rest."""

    def __init__(self, head: CaptionHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, ids: Tensor, slots: Tensor, bias: Tensor, *past: Tensor) -> tuple[Tensor, Tensor]:
        states, keys_values = self.head(ids, slots, bias, *past)
        return self.head.word_head(states[:, -1]), keys_values[..., :-1, :]

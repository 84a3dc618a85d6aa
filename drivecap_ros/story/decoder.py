"""The transformer decoder, and the snippet memory that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivecap_ros.model.config import HIDDEN
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.config import StoryConfig
from drivecap_ros.story.layers import Attention, FeedForward, before, key_bias, sinusoids

_ALMOST = 1 - 1e-4  # keeps logarithms finite


class SnippetMemory(nn.Module):
    """How strongly each frame is in memory when each word is written.

    At first only the snippet's start is there in full. After each word, `add` brings in more of the frames
    and `erase` weakens those that were read. Both are running products, so all words train in one pass.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = width**-0.5
        self.norm = nn.LayerNorm(width)
        self.gates = nn.Linear(width, 2)
        self.wanted = nn.Linear(width, width)
        self.read = nn.Linear(width, width)

    @staticmethod
    def start(snippet: Tensor) -> tuple[Tensor, Tensor]:
        """The share of each frame (B, 1, T) that is yet to be added, and the share that is not erased."""
        progress = (before(snippet) / snippet.sum(1, keepdim=True).clamp(min=1))[:, None]
        return progress, torch.ones_like(progress)

    def forward(
        self, words: Tensor, encoded: Tensor, snippet: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Strengths (B, n, T) for the decoder's states `words` (B, n, W), and the state after the last."""
        words, frames = self.norm(words), encoded.transpose(1, 2) * self.scale
        add, erase = (_ALMOST * self.gates(words).sigmoid().float()).split(1, -1)
        missing, still_missing = _shrinking(state[0], add * (self.wanted(words) @ frames).sigmoid())
        read = ((self.read(words) @ frames) * (1 - missing) + key_bias(snippet)[:, 0]).softmax(-1)
        kept, still_kept = _shrinking(state[1], erase * read)
        return (1 - missing) * kept, (still_missing, still_kept)


def _shrinking(first: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """What is left of `first` (B, 1, T) before each of `shares` (B, n, T) is taken from it, and after all."""
    logs = (1 - shares).log()
    return first * before(logs).exp(), first * logs.sum(1, keepdim=True).exp()


class _Layer(nn.Module):
    def __init__(self, config: StoryConfig) -> None:
        super().__init__()
        self.on_text = Attention(config)
        self.on_frames = Attention(config)
        self.feed_forward = FeedForward(config)


@dataclass
class _Writing:
    """What a decoder carries from some tokens to the next."""

    encoded: Tensor
    snippet: Tensor
    frames: list[Tensor]
    """Keys and values for each layer."""
    memory: tuple[Tensor, Tensor]
    text: dict[int, Tensor] = field(default_factory=dict)
    """Keys and values by layer."""
    written: int = 0


class TransformerDecoder(nn.Module):
    def __init__(self, config: StoryConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.word = nn.Embedding(len(vocabulary.tokens), config.width)
        nn.init.normal_(self.word.weight, std=config.width**-0.5)
        self.dropout = nn.Dropout(config.dropout)
        self.memory = SnippetMemory(config.width)
        self.stack = [_Layer(config) for _ in range(config.layers)]
        self.layers = nn.ModuleList(self.stack)
        self.norm = nn.LayerNorm(config.width)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids, with the one that ends it."""
        most = self.config.max_words - 1
        return [[*self.vocabulary.encode(text)[:most], self.vocabulary.end] for text in texts]

    def forward(self, encoded: Tensor, snippet: Tensor, tokens: Tensor) -> Tensor:
        """Logits (B, n, vocabulary) for each of `tokens` (B, n), given those before it. Pad at the end."""
        shifted = torch.cat([torch.full_like(tokens[:, :1], self.vocabulary.start), tokens[:, :-1]], 1)
        return self._go_on(self._start(encoded, snippet), shifted)

    def write(self, encoded: Tensor, snippet: Tensor) -> list[str]:
        """Greedy decoding. No text is empty or has an unknown word."""
        end = self.vocabulary.end
        writing = self._start(encoded, snippet)
        tokens = [torch.full((len(encoded), 1), self.vocabulary.start, device=encoded.device)]
        ended = torch.zeros_like(tokens[0], dtype=torch.bool)
        while len(tokens) < self.config.max_words and not ended.all():
            logits = self._go_on(writing, tokens[-1])
            logits[..., list(self.vocabulary.special - ({end} if len(tokens) > 1 else set()))] = -torch.inf
            tokens.append(logits.argmax(-1).masked_fill(ended, end))
            ended = tokens[-1] == end
        return [self.vocabulary.decode(row[row != end].tolist()) for row in torch.cat(tokens[1:], 1)]

    def _start(self, encoded: Tensor, snippet: Tensor) -> _Writing:
        frames = [layer.on_frames.keys_values(encoded) for layer in self.stack]
        return _Writing(encoded, snippet, frames, self.memory.start(snippet))

    def _go_on(self, writing: _Writing, tokens: Tensor) -> Tensor:
        """Logits for what follows each of `tokens`."""
        seen = torch.arange(writing.written + int(tokens.shape[1]), device=tokens.device)
        places, writing.written = seen[writing.written :], writing.written + int(tokens.shape[1])
        causal, width = HIDDEN * (seen > places[:, None]), self.config.width
        x = self.dropout(self.word(tokens) * width**0.5 + sinusoids(places, width))
        for index, layer in enumerate(self.stack):
            text = layer.on_text.own_keys_values(x)
            writing.text[index] = torch.cat([writing.text[index], text], 3) if index in writing.text else text
            x = layer.on_text(x, writing.text[index], causal)
            if index == 0:
                strength, writing.memory = self.memory(x, writing.encoded, writing.snippet, writing.memory)
            x = layer.on_frames(x, writing.frames[index], key_bias(writing.snippet), strength[:, None])
            x = layer.feed_forward(x)
        return F.linear(self.norm(x), self.word.weight)

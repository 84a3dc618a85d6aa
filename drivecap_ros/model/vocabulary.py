"""Whole words as tokens, for the small model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

SPECIAL = "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"


def normalise(sentence: str) -> str:
    """Lower case and no punctuation: the form that the model and the lexicon use."""
    return " ".join(re.findall(r"[a-z0-9]+(?:'[a-z]+)?", sentence.lower()))


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}
        self.pad, self.unknown, self.start, self.end, self.mask = (self._ids[token] for token in SPECIAL)
        self.special = frozenset(self._ids[token] for token in SPECIAL)

    @classmethod
    def of(cls, sentences: Iterable[str], min_count: int) -> Vocabulary:
        counts = Counter(word for sentence in sentences for word in sentence.split())
        return cls([*SPECIAL, *sorted(word for word, count in counts.items() if count >= min_count)])

    def encode(self, sentence: str) -> list[int]:
        return [self._ids.get(word, self.unknown) for word in sentence.split()]

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.tokens[index] for index in ids)

"""Sentence embeddings (SBERT), for search and stories."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from drivecap_ros.model.hub import locate_pretrained
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime

if TYPE_CHECKING:
    import torch

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_GRAPH_VERSION = 1  # raise it when embedding_module.py changes what is computed
_ROW = 256  # tokens; also where the reference implementation cuts a text off
_CHUNK = 4096  # texts that are tokenised at once


class SentenceEncoder:
    """The mean of a BERT's last hidden states. `name` is a folder or a Hugging Face model.

    Texts are packed end to end into rows of one length, so one graph serves them all with no padding.
    """

    def __init__(self, name: str = DEFAULT_ENCODER) -> None:
        folder, stamps = locate_pretrained("sentence encoder", name, _FILES)
        self.identity = repr((_GRAPH_VERSION, str(folder), stamps))
        """Changes when the embeddings could."""
        self.width: int = json.loads((folder / "config.json").read_bytes())["hidden_size"]
        self._tokeniser = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(_ROW)

        def build() -> torch.nn.Module:
            from drivecap_ros.captioning.embedding_module import PackedBert

            return PackedBert(folder)

        graph = Graph("sentences", self.identity, build, (np.zeros((3, _ROW), np.int64),))
        self._run = Runtime("openvino").load(graph)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(len(texts), width), each of unit length. A text that repeats is computed once."""
        places = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        distinct = [text.encode(errors="replace").decode() for text in places]
        sums = np.empty((len(distinct), self.width), np.float32)
        for first in range(0, len(distinct), _CHUNK):
            ids = [each.ids for each in self._tokeniser.encode_batch(distinct[first : first + _CHUNK])]
            for row in _packed([len(each) for each in ids]):
                sums[first + np.array(row)] = self._summed([ids[index] for index in row])
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums[[places[text] for text in texts]]

    def _summed(self, ids: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """The sum of each text's hidden states, for texts that fit into one row."""
        row = np.zeros((3, _ROW), np.int64)  # token, position in its text, number of its text
        starts = np.cumsum([0, *map(len, ids)])
        for number, (start, text) in enumerate(zip(starts, ids, strict=False), 1):
            row[:, start : start + len(text)] = text, range(len(text)), [number] * len(text)
        (hidden,) = self._run(row)
        return np.add.reduceat(hidden[: starts[-1]], starts[:-1])


def _packed(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices in groups that fit into a row. Each gap takes the longest text that fits."""
    waiting: list[list[int]] = [[] for _ in range(_ROW + 1)]
    for index, length in enumerate(lengths):
        waiting[length].append(index)
    while any(waiting):
        row, free = [], _ROW
        for length in range(_ROW, 0, -1):
            while length <= free and waiting[length]:
                row.append(waiting[length].pop())
                free -= length
        yield row

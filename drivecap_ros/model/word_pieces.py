"""The text of the adapt model: bert-base-uncased's word pieces, joined as the authors join them."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.hub import locate_pretrained
from drivecap_ros.model.vocabulary import SPECIAL, Vocabulary

FILE_NAME = "vocab.txt"
_REPOSITORY = "google-bert/bert-base-uncased"
_EMOJI = re.compile("[\U0001f300-\U0001f64f\U0001f680-\U0001f6ff\U0001f1e0-\U0001f1ff]")
_JOINS = (
    (" ##", ""),
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("n't", "'m", "'s", "'ve", "'re")),
)


class WordPieces(Vocabulary):
    @classmethod
    def beside(cls, checkpoint: Path) -> WordPieces:
        """From the file beside a checkpoint, else from the hub, whose copy is kept after the first time."""
        path = checkpoint.with_name(FILE_NAME)
        path = path if path.is_file() else _download(checkpoint)
        try:
            return cls(path.read_text("utf-8").removesuffix("\n").split("\n"))
        except (KeyError, UnicodeError) as error:
            raise DrivecapError(f"{path}: not a BERT vocabulary ({error})") from error

    @classmethod
    def whole_words(cls, sentences: Iterable[str]) -> WordPieces:
        """Just the words and marks of these sentences, each as one piece."""
        bert = cls(SPECIAL)._tokeniser
        split = (bert.pre_tokenizer.pre_tokenize_str(bert.normalize(_plain(text))) for text in sentences)
        return cls([*SPECIAL, *sorted({word for words in split for word, _ in words})])

    def encode(self, sentence: str) -> list[int]:
        return self._tokeniser.encode(_plain(sentence), add_special_tokens=False).ids

    def decode(self, ids: Iterable[int]) -> str:
        text = " ".join(token for index in ids if (token := self.tokens[index]) not in SPECIAL)
        for apart, joined in _JOINS:
            text = text.replace(apart, joined)
        return text

    @cached_property
    def _tokeniser(self) -> Any:
        from tokenizers import BertWordPieceTokenizer

        return BertWordPieceTokenizer(self._ids, lowercase=True)


def _plain(sentence: str) -> str:
    return _EMOJI.sub("", html.unescape(sentence))


def _download(checkpoint: Path) -> Path:
    try:
        return locate_pretrained("vocabulary", _REPOSITORY, [FILE_NAME])[0] / FILE_NAME
    except DrivecapError as error:
        raise DrivecapError(f"{error}; put a copy in {checkpoint.parent}") from error

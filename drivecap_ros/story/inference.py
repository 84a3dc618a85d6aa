"""What language models infer from a sentence: how it goes on (implicit) and twelve relations (explicit).

All decoding is greedy, so that a sentence always gives the same text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from drivecap_ros.story import pretrained


class Relation(NamedTuple):
    name: str
    """As COMET-ATOMIC 2020 spells it."""
    words: str
    """What stands before the inference in the joined text."""
    question: str
    """What an instruction-tuned model is asked."""


RELATIONS = (
    # The five that the paper names.
    Relation("AtLocation", "At Location", "Where does this happen?"),
    Relation("xNeed", "Need", "What is needed to do this?"),
    Relation("xEffect", "Effect", "What is the effect?"),
    Relation("xWant", "Want", "What will they want next?"),
    Relation("isAfter", "Is After", "What happened before?"),
    # Ours: order, cause and use, rather than feelings or other people.
    Relation("isBefore", "Is Before", "What happens next?"),
    Relation("HasSubEvent", "Has Sub Event", "What is one step of this?"),
    Relation("xIntent", "Intent", "What is the goal?"),
    Relation("xReason", "Reason", "Why do this?"),
    Relation("Causes", "Causes", "What does this cause?"),
    Relation("HinderedBy", "Hindered By", "What could prevent this?"),
    Relation("ObjectUse", "Object Use", "What is the object used for?"),
)
_BATCH = 192


def _written(sentence: str) -> str:
    return f"{sentence.capitalize()}."


class _Generator:
    def __init__(self, kind: str, name: str, **tokenizer_options: str) -> None:
        self.tokenizer = pretrained.load("AutoTokenizer", name, **tokenizer_options)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = pretrained.load_model(kind, name).to(pretrained.device())

    def __call__(self, prompts: Sequence[str], tokens: int, **options: Any) -> list[str]:
        """At most `tokens` more for each prompt. Neighbours share a batch, so sort them by length."""
        texts = []
        for first in range(0, len(prompts), _BATCH):
            batch = self.tokenizer(list(prompts[first : first + _BATCH]), padding=True, return_tensors="pt")
            ids = self.model.generate(
                batch.input_ids.to(self.model.device),
                attention_mask=batch.attention_mask.to(self.model.device),
                pad_token_id=self.tokenizer.pad_token_id,
                max_new_tokens=tokens,
                min_length=0,
                num_beams=1,
                do_sample=False,
                **options,
            )
            new = ids if self.model.config.is_encoder_decoder else ids[:, batch.input_ids.shape[1] :]
            texts += self.tokenizer.batch_decode(new, skip_special_tokens=True)
        return [" ".join(text.split()) for text in texts]


class Completer:
    """The first sentence with which a causal language model goes on."""

    def __init__(self, name: str) -> None:
        self._generate = _Generator("AutoModelForCausalLM", name, padding_side="left")
        tokenizer = self._generate.tokenizer
        pieces = tokenizer.batch_decode([[index] for index in range(len(tokenizer))])
        self._line_breaks = [index for index, piece in enumerate(pieces) if "\n" in piece]

    def __call__(self, sentences: Sequence[str]) -> list[str]:
        # Left alone, a small model starts a new paragraph or says the sentence again.
        options = {"suppress_tokens": self._line_breaks, "no_repeat_ngram_size": 3}
        texts = self._generate([_written(sentence) for sentence in sentences], 16, **options)
        return [re.split(r"(?<=[.!?])\s", text)[0] for text in texts]


class Relater:
    """The best inference for each relation, joined as in the paper: `At Location kitchen <PAD> Need ...`."""

    def __init__(self, name: str, comet: bool, relations: Sequence[Relation]) -> None:
        self._generate = _Generator("AutoModelForSeq2SeqLM", name)
        self._comet, self._relations = comet, relations

    def prompt(self, sentence: str, relation: Relation) -> str:
        if self._comet:
            return f"{sentence} {relation.name} [GEN]"
        return f"{_written(sentence)} {relation.question}"

    def __call__(self, sentences: Sequence[str]) -> list[str]:
        prompts = [self.prompt(sentence, relation) for sentence in sentences for relation in self._relations]
        answers = iter(self._generate(prompts, 12 if self._comet else 6))
        return [
            " <PAD> ".join(f"{relation.words} {next(answers)}" for relation in self._relations)
            for _ in sentences
        ]

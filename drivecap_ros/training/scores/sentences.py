"""Sentences against their references: by the COCO metrics, and by what the lexicon reads in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from drivecap_ros.captioning.support import action_named, kinds_cited
from drivecap_ros.drive.types import Action, Kind
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.training.scores import paper
from drivecap_ros.training.scores.table import Cells, Table, percent, shares
from drivecap_ros.training.scores.text import TextScorer

MODEL = "model"
_RIGHT = {"narration": "action right, %", "reasoning": "reason right, %"}
_NO_EVIDENCE = "no evidence"


def constant(training: Iterable[str], count: int) -> dict[str, list[str]]:
    """The baseline that always says the commonest sentence."""
    # `normalise` would drop the letters of other languages.
    forms = (normalise(text) if text.isascii() else text.lower() for text in training)
    commonest = Counter(forms).most_common(1)[0][0]
    return {f'always "{commonest}"': [commonest] * count}


def _cited(reasoning: str) -> frozenset[Kind]:
    return kinds_cited(normalise(reasoning))


def _meaning(part: str, sentence: str) -> str:
    if part == "narration":
        return str(action_named(normalise(sentence)))
    return " and ".join(sorted(map(str, _cited(sentence)))) or _NO_EVIDENCE


def _agreement(part: str, sentences: Sequence[str], references: Sequence[str]) -> list[tuple[str, bool]]:
    """Each reference's meaning, and whether its sentence has it. An unreadable action is not judged."""
    pairs = ((_meaning(part, s), _meaning(part, r)) for s, r in zip(sentences, references, strict=True))
    return [(meant, said == meant) for said, meant in pairs if meant != str(Action.UNKNOWN)]


def unsupported(reasons: Sequence[str], evidence: Iterable[frozenset[Kind]]) -> float | None:
    """Of the reasons that cite evidence, the percentage that cite more than their segment's `evidence`."""
    pairs = zip(map(_cited, reasons), evidence, strict=True)
    return percent([not cited <= known for cited, known in pairs if cited])


def sentence_tables(
    title: str,
    part: str,
    systems: Mapping[str, Sequence[str]],
    references: Sequence[str],
    score_text: TextScorer,
    seen: Sequence[frozenset[Kind]] | None = None,
) -> list[Table]:
    """All systems on one `part`, narration or reasoning, then `MODEL` for each meaning of the references.

    `seen` is what the detector found in each segment.
    """
    rows: dict[str, Cells] = {}
    for name, sentences in systems.items():
        right = percent([agrees for _, agrees in _agreement(part, sentences, references)])
        rows[name] = {**score_text(sentences, references), _RIGHT[part]: right}
        if part == "reasoning":
            rows[name]["unsupported by label, %"] = unsupported(sentences, map(_cited, references))
            if seen is not None:
                rows[name]["unsupported by detector, %"] = unsupported(sentences, seen)
    rows[paper.NAME] = paper.SENTENCES[part]

    recall = shares(_agreement(part, systems[MODEL], references))
    tables = Table(title, rows), Table(f"{part.capitalize()} right, by what the label says", recall)
    return [table for table in tables if table.rows]

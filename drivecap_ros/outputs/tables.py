"""Captions as JSON Lines and CSV, one line for each inference."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable
from typing import Any, TextIO

from drivecap_ros.drive.types import Action, Box, Caption, Control, Evidence, Kind
from drivecap_ros.outputs.timeline import furthest_control

_CSV_HEADER = (
    *("source", "t", "action", "narration", "reasoning", "confidence", "evidence", "speed_mps"),
    *("control_offset_s", "control_speed_mps", "control_heading_change_rad"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def to_record(source: str, caption: Caption) -> dict[str, Any]:
    """The object on a line of a `.jsonl` file."""
    control = caption.control
    return {
        "source": source,
        "t": _rounded(caption.t),
        "action": str(caption.action),
        "narration": caption.narration,
        "reasoning": caption.reasoning,
        "confidence": _rounded(caption.confidence),
        "evidence": [
            {
                "kind": str(seen.kind),
                "score": _rounded(seen.score),
                "box": seen.box and _all_rounded(seen.box),
            }
            for seen in caption.evidence
        ],
        "control": control
        and {
            "offsets": _all_rounded(control.offsets),
            "speed": _all_rounded(control.speed),
            "heading_change": _all_rounded(control.heading_change),
        },
    }


def from_record(record: dict[str, Any]) -> Caption:
    control = record["control"]
    return Caption(
        float(record["t"]),
        Action(record["action"]),
        str(record["narration"]),
        str(record["reasoning"]),
        float(record["confidence"]),
        tuple(
            Evidence(Kind(seen["kind"]), seen["score"], seen["box"] and Box(*seen["box"]))
            for seen in record["evidence"]
        ),
        control and Control(*(tuple(control[name]) for name in ("offsets", "speed", "heading_change"))),
        record.get("speed"),
    )


def write_jsonl(file: TextIO, captions: Iterable[tuple[str, Caption]]) -> None:
    for source, caption in captions:
        print(json.dumps(to_record(source, caption)), file=file)


def write_csv(file: TextIO, captions: Iterable[tuple[str, Caption]]) -> None:
    writer = csv.writer(file)
    writer.writerow(_CSV_HEADER)
    for source, caption in captions:
        numbers = caption.speed, *(furthest_control(caption) or (None, None, None))
        writer.writerow(
            [
                _inert(source),
                _rounded(caption.t),
                caption.action,
                _inert(caption.narration),
                _inert(caption.reasoning),
                _rounded(caption.confidence),
                " ".join(seen.kind for seen in caption.evidence),
                *("" if number is None else _rounded(number) for number in numbers),
            ]
        )


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, even one that splits at semicolons or tabs."""
    for separator in ";\t\r\n":
        parts = text.split(separator)
        text = separator.join(
            f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts
        )
    return text


def _rounded(value: float) -> float:
    return round(float(value), 4) + 0.0  # adding zero turns -0.0 into 0.0


def _all_rounded(values: Iterable[float]) -> list[float]:
    return [_rounded(value) for value in values]

"""What the header of a table says: which column holds which quantity, and in what unit."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from drivecap_ros.drive.errors import DrivecapError


class Quantity(Enum):
    TIME = "time"
    SPEED = "speed"
    COURSE = "course"
    """Clockwise, like a compass."""
    YAW = "yaw"
    YAW_RATE = "yaw rate"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    X = "x"
    Y = "y"
    START = "start"
    END = "end"
    DURATION = "duration"
    NARRATION = "narration"
    REASONING = "reasoning"
    SENTENCE = "sentence"
    """Narration and reasoning in one."""
    VIDEO = "video"


class Column(NamedTuple):
    position: int
    title: str
    scale: float | None
    """From the stated unit to SI, or None if no unit is stated."""


def _units(*groups: tuple[str, float]) -> dict[str, float]:
    return {spelling: scale for spellings, scale in groups for spelling in spellings.split()}


_DEGREE = math.pi / 180
# Spellings have only their letters and digits, with "per" left out: "km/h" and "km_per_h" are both "kmh".
_SECONDS = _units(
    ("s sec secs second seconds", 1),
    ("ms msec millis milliseconds", 1e-3),
    ("us μs usec micros microseconds", 1e-6),
    ("ns nsec nanos nanoseconds", 1e-9),
    ("min mins minutes", 60),
)
_SPEEDS = _units(
    ("ms mps ms1 msec meterssecond metressecond metersecond metresecond meterssec", 1),
    ("kmh kph kmph kmhr kmh1 kmhour kilometershour kilometreshour", 1 / 3.6),
    ("mph mih mihr mileshour milesh", 0.44704),
    ("kn kt kts knot knots", 1852 / 3600),
    ("fts ftps ftsec feetsecond", 0.3048),
)
_ANGLES = _units(("deg degs degree degrees", _DEGREE), ("rad rads radian radians", 1))
_TURN_RATES = _units(
    ("degs degps dps degsec degs1 degreess degreessec degreessecond", _DEGREE),
    ("rads radps radsec rads1 radianss radianssec radianssecond", 1),
)
_METRES = _units(("m meters metres", 1))
_TIMES = Quantity.TIME, Quantity.START, Quantity.END, Quantity.DURATION
TEXTS = Quantity.NARRATION, Quantity.REASONING, Quantity.SENTENCE, Quantity.VIDEO
_KINDS = (
    (_TIMES, _SECONDS, "s, ms, us, ns or min"),
    ((Quantity.SPEED,), _SPEEDS, "m/s, km/h, mph, knots or ft/s"),
    ((Quantity.COURSE, Quantity.YAW, Quantity.LATITUDE, Quantity.LONGITUDE), _ANGLES, "deg or rad"),
    ((Quantity.YAW_RATE,), _TURN_RATES, "rad/s or deg/s"),
    ((Quantity.X, Quantity.Y), _METRES, "m"),
    (TEXTS, _units(), ""),
)
_UNITS = {quantity: units for quantities, units, _ in _KINDS for quantity in quantities}
_UNIT_HINTS = {quantity: hint for quantities, _, hint in _KINDS for quantity in quantities}

_PREFIX = "(?:(?:gps|gnss|vehicle|car|ego|ground|wheel|can|obd|location|forward|longitudinal|true) )*"
_SPAN = "(?:(?:t|time|timestamp|segment|clip|event) ?)?(?:{})(?: ?(?:time ?stamp|time|t|at))?"
_IN_SI = "(?:.* )?linear x|v ego|vf"  # the fields of a ROS twist, and openpilot's and KITTI's names
# A title goes to the first name that fits. Among columns of one quantity, an earlier name wins.
_NAMES = [
    (quantity, re.compile(rf"(?P<name>{_PREFIX}(?:{name}))(?: (?P<unit>.*))?"))
    for quantity, name in (
        (Quantity.START, _SPAN.format("start|begin|onset") + "|t ?0"),
        (Quantity.END, _SPAN.format("end|stop|finish") + "|t ?1"),
        (Quantity.START, _SPAN.format("from|in")),
        (Quantity.END, _SPAN.format("to|until|out|offset")),
        (Quantity.DURATION, "duration|dur|length"),
        (Quantity.TIME, "t|(?:seconds |time )?elapsed(?: time)?|(?:video|relative|rel) time"),
        (Quantity.TIME, "(?:unix |epoch |utc )?(?:time ?stamp|date ?time|time)|stamp|ts|epoch|utc"),
        (Quantity.TIME, "(?=(?:seconds|secs|sec|millis|milliseconds)$).*"),
        (Quantity.TIME, "(?:device|local|log|logging|system|sample|iso) ?time(?: ?stamp)?|date$"),
        (Quantity.YAW_RATE, "yaw ?rate|angular velocity(?: z)?|(?:.* )?angular z"),
        (Quantity.SPEED, "speed(?: over ground)?|groundspeed|sog"),
        (Quantity.SPEED, "velocity|vel|spd|v(?! ego)"),
        (Quantity.SPEED, f"{_IN_SI}|2 ?d speed|(?=(?:kmh|km h|kph|mph|knots)$).*"),
        (Quantity.COURSE, "course(?: over ground)?|cog|bearing"),
        (Quantity.COURSE, "heading|hdg"),
        (Quantity.COURSE, "(?:direction|track|azimuth)(?= deg| rad)"),
        (Quantity.YAW, "yaw(?: angle)?"),
        (Quantity.LATITUDE, "latitude|lat"),
        (Quantity.LONGITUDE, "longitude|long?|lng"),
        (Quantity.X, "(?:pos |position |utm )?x|east(?:ing)?"),
        (Quantity.Y, "(?:pos |position |utm )?y|north(?:ing)?"),
        (Quantity.REASONING, "(?:action )?(?:reasoning|reason|justification|explanation|rationale)s?"),
        (Quantity.REASONING, "why|cause|because"),
        (Quantity.NARRATION, "(?:action )?narrations?|action description"),
        (Quantity.NARRATION, "actions?|what|behaviou?r|maneuver|manoeuvre"),
        (Quantity.SENTENCE, "captions?|sentences?"),
        (Quantity.SENTENCE, "descriptions?|text|subtitle"),
        (Quantity.SENTENCE, "labels?|annotations?"),
        (Quantity.VIDEO, "(?:video|file)(?: ?(?:name|file|id|path))?"),
    )
]
_REMARKS = (
    r"\b(?:in|per|utc|gmt|iso|8601|unix|epoch|since ?1970|gps|obd|te?xt|(?:h+ )?mm? ss(?: [fs]+| ms)?)\b"
)
_LONGEST_TITLE = 200
_OTHER_QUANTITY = re.compile(r"\b(?:accuracy|acc|error|limit|change|zone|valid|std|max|min(?= ))\b")


def _words(title: str) -> str:
    title = unicodedata.normalize("NFKC", title).replace("°", " deg ")
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return " ".join(re.findall(r"[^\W_]+", title.lower()))


class _Title(NamedTuple):
    quantity: Quantity
    rank: int
    name: str
    unit: str


def _parse(title: str) -> _Title | None:
    words = _words(title[:_LONGEST_TITLE])
    if not _OTHER_QUANTITY.search(words):
        for rank, (quantity, pattern) in enumerate(_NAMES):
            if match := pattern.fullmatch(words):
                unit = re.sub(_REMARKS, "", match["unit"] or "").replace(" ", "")
                if not unit and (spelling := match["name"].replace(" ", "")) in _UNITS[quantity]:
                    unit = spelling
                if not unit and re.fullmatch(_IN_SI, match["name"]):
                    unit = "mps"
                return None if unit and quantity in TEXTS else _Title(quantity, rank, match["name"], unit)
    return None


def unit_scale(unit: str, quantity: Quantity) -> float:
    """From `unit` to SI. An unknown one is refused."""
    spelling = re.sub(r"\bper\b| ", "", _words(unit))
    if spelling not in _UNITS[quantity]:
        raise DrivecapError(f"{unit!r} is not a known unit of {quantity.value}; use {_UNIT_HINTS[quantity]}")
    return _UNITS[quantity][spelling]


def quantity_of(title: str) -> Quantity | None:
    parsed = _parse(title)
    return parsed.quantity if parsed else None


def with_unit(title: str, unit: str) -> str:
    """A title joined to the unit written under it, unless it says the same already."""
    if (parsed := _parse(title)) and parsed.quantity in TEXTS:
        return title
    if parsed and parsed.unit:
        units = _UNITS[parsed.quantity]
        if units.get(parsed.unit) == units.get(_words(unit).replace(" ", "")):
            return title
    return f"{title} {unit}".strip()


def find_column(titles: Sequence[str], quantity: Quantity) -> Column | None:
    """The column that holds a quantity. An unknown unit, or rival columns, are refused."""
    units = _UNITS[quantity]
    found = {
        position: parsed
        for position, title in enumerate(titles)
        if (parsed := _parse(title)) and parsed.quantity is quantity
    }
    if not found:
        return None
    known = {
        position: parsed for position, parsed in found.items() if not parsed.unit or parsed.unit in units
    }
    if not known:
        raise DrivecapError(
            f"the column {titles[min(found)]!r} has an unknown unit; use {_UNIT_HINTS[quantity]}"
        )
    rank = min(parsed.rank for parsed in known.values())
    rivals = {position: parsed for position, parsed in known.items() if parsed.rank == rank}
    # One name in several units is one measurement, and any clock will do.
    one_measurement = len({p.name for p in rivals.values()}) == 1 and len(set(rivals.values())) == len(rivals)
    if quantity is not Quantity.TIME and not one_measurement:
        names = ", ".join(repr(titles[position]) for position in rivals)
        raise DrivecapError(f"several columns give the {quantity.value} ({names}); keep one")
    position = min(rivals, key=lambda position: not rivals[position].unit)
    return Column(position, titles[position], units.get(rivals[position].unit))

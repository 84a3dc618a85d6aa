"""Stories of made-up captions, with the shipped model."""

import re
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.captioning.lexicon import Claim, read_narration, read_reasoning
from drivecap_ros.captioning.support import EXPLAINS, NAMES, Situation, kinds_cited, motion_facts
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.kinematics import State
from drivecap_ros.drive.types import Action, Caption, Evidence, Kind, Trend
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.story.events import Event
from drivecap_ros.story.history import History
from drivecap_ros.story.phrases import Saying
from drivecap_ros.story.prose import Line, prose
from drivecap_ros.story.teller import Storyteller

A, K = Action, Kind
_CHANGE = {A.ACCELERATING: 1.5, A.SLOWING: -1.5}


@pytest.fixture(scope="module")
def teller():
    return Storyteller()


def drive(*stretches, rate=2, signals=True):
    """Each stretch is an action, or None for no captions; seconds; and perhaps a kind and its trend."""
    captions, count, speed = [], 0, 8.0
    for action, seconds, *seen in stretches:
        evidence = (Evidence(seen[0], 0.9, None, *seen[1:]),) if seen and seen[0] else ()
        for _ in range(round(seconds * rate)):
            count += 1
            speed = max(speed + _CHANGE.get(action, 0) / rate, 1) * (action is not A.STOPPED)
            plain = action if signals or action not in (A.CRUISING, *_CHANGE) else A.MOVING
            if action:
                captions.append(
                    Caption(count / rate, plain, "", "", 1.0, evidence, None, speed if signals else None)
                )
    return captions


def meaning(sentence):
    """The claims about the car, and the reason."""
    text = re.sub("^(then it|it) ", "the car ", normalise(sentence.text))
    narration, *reasoning = re.split(r" (?=because |as |to keep )", text, maxsplit=1)
    return read_narration(narration), "".join(reasoning)


def outline(story):
    return [
        (sentence.start, sentence.end, next(a for a in NAMES if NAMES[a] in claims), *kinds_cited(reasoning))
        for sentence, (claims, reasoning) in zip(story, map(meaning, story), strict=True)
    ]


@pytest.mark.parametrize("rate", [2, 5])
def test_events_are_told_once_with_their_reasons(teller, rate):
    captions = drive(
        (A.CRUISING, 6, K.LEAD_VEHICLE),
        (A.SLOWING, 4, K.RED_LIGHT),
        (A.STOPPED, 5, K.RED_LIGHT),
        (A.ACCELERATING, 4, K.GREEN_LIGHT),
        (A.TURN_RIGHT, 4, K.GREEN_LIGHT),
        rate=rate,
    )
    story = teller.tell(captions)
    assert outline(story) == [
        (0, 6, A.CRUISING, K.LEAD_VEHICLE),
        (6, 15, A.SLOWING, K.RED_LIGHT),
        (15, 19, A.ACCELERATING, K.GREEN_LIGHT),
        (19, 23, A.TURN_RIGHT),
    ]
    assert Claim.STOPPING in meaning(story[1])[0]


def test_the_car_is_it_where_two_sentences_would_open_alike():
    verbs = "turns left", "accelerates", "turns right", "accelerates", "turns left", "slows down"
    lines = [Line(3 * i, 3 * i + 3, Saying(f"the car {verb}", "")) for i, verb in enumerate(verbs)]
    assert " ".join(text for *_, text in prose(lines)) == (
        "The car turns left. The car accelerates. It turns right. Then it accelerates. "
        "The car turns left. The car slows down."
    )


def test_flicker_is_not_told(teller):
    blips = [
        (A.TURN_LEFT, 1),
        (A.STOPPED, 0.5),
        (A.SLOWING, 1),
        (A.CRUISING, 0.5, K.GREEN_LIGHT),
        (A.UNKNOWN, 1),
    ]
    captions = drive(
        *(part for blip in blips for part in ((A.CRUISING, 4), blip)), (A.CRUISING, 4), signals=False
    )
    assert outline(teller.tell(captions)) == [(0, 28, A.CRUISING)]


def test_a_second_reason_for_one_stop_is_told(teller):
    story = teller.tell(drive((A.STOPPED, 4, K.PEDESTRIAN), (A.STOPPED, 200, K.RED_LIGHT)))
    assert outline(story) == [(0, 4, A.STOPPED, K.PEDESTRIAN), (4, 204, A.STOPPED, K.RED_LIGHT)]
    assert "crossing" not in story[0].text and "remains stopped" in story[1].text


def test_a_reason_is_not_stretched_over_a_long_drive(teller):
    story = teller.tell(drive((A.CRUISING, 3, K.GREEN_LIGHT), (A.CRUISING, 300)))
    assert outline(story) == [(0, 3, A.CRUISING, K.GREEN_LIGHT), (3, 303, A.CRUISING)]


def test_nothing_is_said_of_a_gap_in_the_camera(teller):
    story = teller.tell(drive((A.CRUISING, 5), (None, 60), (A.CRUISING, 5)))
    assert outline(story) == [(0, 5, A.CRUISING), (65, 70, A.CRUISING)]


def test_it_never_follows_a_sentence_about_another_car(teller):
    laps = [(A.SLOWING, 3, K.LEAD_VEHICLE, Trend.CLOSING), (A.ACCELERATING, 3)] * 6
    story = teller.tell(drive(*laps))
    after = [later.text for earlier, later in pairwise(story) if "the car in front" in earlier.text]
    assert after and all(text.startswith("The car ") for text in after)


def test_a_long_drive_has_chapters_that_keep_a_stop_with_its_cause(teller):
    lap = (A.CRUISING, 9), (A.SLOWING, 4, K.RED_LIGHT), (A.STOPPED, 12, K.RED_LIGHT), (A.ACCELERATING, 5)
    story = teller.tell(drive(*lap * 10))
    chapters = [list(chapter) for _, chapter in groupby(story, lambda sentence: sentence.chapter)]
    assert [chapter[0].chapter for chapter in chapters] == [1, 2, 3, 4, 5]
    assert [(chapter[0].start, chapter[0].text[:8]) for chapter in chapters] == [
        (60 * number, "The car ") for number in range(5)
    ]
    assert sum("red" in sentence.text for sentence in story) == 10


def test_little_or_nothing_known(teller):
    assert teller.tell([]) == teller.tell(drive((A.UNKNOWN, 9))) == []
    assert outline(teller.tell(drive((A.STOPPED, 0.5)))) == [(0, 0.5, A.STOPPED)]


def test_captions_of_two_drives_are_refused(teller):
    with pytest.raises(DrivecapError, match="one drive"):
        teller.tell(drive((A.STOPPED, 2)) * 2)


def test_the_phrasebook_has_words_for_every_event_and_commonsense_for_every_sentence(teller):
    phrases = teller.wording.phrases
    for action in set(NAMES) - {A.CRUISING}:
        for seen in (None, *(Evidence(kind, 1, None, trend) for kind in EXPLAINS[action] for trend in Trend)):
            situation = Situation(action, motion_facts(action), (seen,) if seen else ())
            reason = seen.kind if situation.causes else None
            sayings = phrases.sayings([Event(0, 1, action, situation.motion, reason, situation.causes)])
            assert sayings and all(bool(saying.reasoning) == bool(reason) for saying in sayings)
            assert {phrases.gist(saying) for saying in sayings} <= set(phrases.gists())


stretches = st.tuples(
    st.sampled_from([*Action, None]),
    st.sampled_from([0.5, 1, 1.5, 2, 3, 5, 9, 30]),
    st.sampled_from([None, None, None, *Kind]),
    st.sampled_from(Trend),
)


@given(st.lists(stretches, max_size=14), st.sampled_from([1, 2, 5]), st.booleans())
def test_any_story_is_ordered_supported_and_skips_no_event(teller, parts, rate, signals):
    captions = drive(*parts, rate=rate, signals=signals)
    story = teller.tell(captions)
    assert all(a.end <= b.start and b.chapter - a.chapter in (0, 1) for a, b in pairwise(story))
    for sentence in story:
        assert 0 <= sentence.start < sentence.end <= captions[-1].t
        assert re.fullmatch(r"(The car|It|Then it) [a-z' ]+\.", sentence.text)
        situations = [
            Situation(
                c.action,
                motion_facts(c.action, (c.speed and State(c.action, c.speed, 0)) or None),
                c.evidence,
            )
            for c in captions
            if sentence.start < c.t <= sentence.end
        ]
        claims, reasoning = meaning(sentence)
        assert claims - {Claim.STOPPING} <= frozenset().union(*(each.motion for each in situations))
        assert not reasoning or any(each.supports_reasoning(reasoning) for each in situations)
        if Claim.STOPPING in claims:
            next_one = next((c.t for c in captions if c.t > sentence.end), sentence.end)
            assert any(c.action is A.STOPPED for c in captions if sentence.start < c.t <= next_one)

    def told_by(t):
        """What the last sentence to begin before `t` says, and the reasons that were still standing."""
        earlier = [meaning(sentence) for sentence in story if sentence.start < t]
        return earlier[-1][0], {kind for _, reasoning in earlier for kind in kinds_cited(reasoning)}

    runs = groupby(captions, lambda c: (c.action, c.evidence, round(c.t - captions.index(c) / rate, 3)))
    for (action, evidence, _), run in runs:
        times = [caption.t for caption in run]
        if len(times) >= 3 * rate and action in (A.STOPPED, A.TURN_LEFT, A.TURN_RIGHT, A.REVERSING):
            claims, reasons = told_by(float(np.median(times)))
            assert NAMES[action] in claims or (action is A.STOPPED and Claim.STOPPING in claims)
            if action is A.STOPPED:
                assert {e.kind for e in Situation(action, frozenset(), evidence).possible_causes} <= reasons
    assert Claim.UNCHECKABLE not in {claim for each in story for claim in read_reasoning(meaning(each)[1])}


def test_history_is_bounded_and_starts_again_when_time_or_the_source_changes():
    history = History(10)
    for caption in drive((A.CRUISING, 30), rate=100):
        history.add(caption, "front")
    kept = [caption.t for caption in history.last(1e9)]
    assert len(kept) <= 112 and 9.8 < kept[-1] - kept[0] <= 10 and kept[-1] > 29.9
    assert 2.8 < kept[-1] - history.last(3)[0].t < 3
    first, second = drive((A.STOPPED, 1))
    history.add(first, "front")
    assert history.last(10) == [first]
    history.add(second, "rear")
    assert history.last(10) == [second]

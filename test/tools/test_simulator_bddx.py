"""The sentences of the simulated data set must read as the labels that they were made from."""

import pytest

from drivecap_ros.captioning.support import action_named, kinds_cited
from drivecap_ros.model.vocabulary import normalise
from tools.simulator import bddx
from tools.simulator.labels import label
from tools.simulator.script import random_drive


def test_the_lexicon_reads_each_sentence_as_its_label():
    for action, sentences in bddx.NARRATIONS.items():
        named = {str(action_named(normalise(sentence))) for sentence in sentences}
        assert named == {action}
    leads = [("lead_vehicle", sentences) for sentences in bddx.LEAD_REASONS.values()]
    for cause, sentences in (*bddx.REASONS.items(), *leads):
        assert {kinds_cited(normalise(sentence)) for sentence in sentences} == {frozenset({cause})}
    for sentence in (*bddx.WITHOUT_CAUSE.values(), bddx.NO_REASON):
        assert not kinds_cited(normalise(sentence))


@pytest.mark.parametrize("seed", [1, 4])
def test_segments_tell_the_span_at_their_middle_and_no_long_span_is_left_out(seed):
    drive = random_drive(seed)
    segments, spans = bddx.segments(drive), label(drive)["spans"]
    for segment in segments:
        span = next(s for s in spans if s["end"] >= (segment.start + segment.end) / 2)
        assert segment.action in bddx.NARRATIONS[span["action"]]
        assert kinds_cited(normalise(segment.justification)) == {span["cause"]} - {None}
    for span in spans:
        middle = (span["start"] + span["end"]) / 2
        assert span["end"] - span["start"] < 2.1 or any(s.start < middle < s.end for s in segments)

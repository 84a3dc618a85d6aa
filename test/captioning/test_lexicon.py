import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.captioning.lexicon import Claim, read_narration, read_reasoning
from drivecap_ros.captioning.support import Situation, kinds_cited, motion_facts
from drivecap_ros.drive.types import Action, Evidence, Kind, Trend


def names(claims):
    return " ".join(sorted(claim.name.lower() for claim in claims))


def situation(action, *kinds, trend=Trend.NONE):
    return Situation(action, motion_facts(action), tuple(Evidence(kind, 0.9, trend=trend) for kind in kinds))


@pytest.mark.parametrize(
    ("sentence", "claims"),
    [
        ("the car is not moving", "stopped"),
        ("the car slows to a stop", "slowing stopping"),
        ("the car is not slowing down", "uncheckable"),
        ("the car is moving in reverse", "reversing"),
        ("the car makes a left hand turn", "turn_left"),
        ("the car merges into the left lane", "uncheckable"),
        ("the car is driving down the highway", "forward uncheckable"),
    ],
)
def test_narration(sentence, claims):
    assert names(read_narration(sentence)) == claims


@pytest.mark.parametrize(
    ("sentence", "claims"),
    [
        ("because the light is red", "red_light"),
        ("as the traffic light has turned green", "green_light turned_green"),
        ("because there are no cars ahead", "clear_road"),
        ("because there are no cars or pedestrians in the way", "clear_road"),
        ("because the road is not clear", "uncheckable"),
        ("because there is not a red light", "uncheckable"),
        ("since the pedestrian is gone", "uncheckable"),
        ("because traffic is not moving", "lead_stopped"),
        ("because the light is green and it is snowing", "green_light uncheckable"),
    ],
)
def test_reasoning(sentence, claims):
    assert names(read_reasoning(sentence)) == claims


@pytest.mark.parametrize("action", [Action.ACCELERATING, Action.CRUISING, Action.MOVING])
def test_only_speeding_up_is_done_to_keep_up(action):
    supported = situation(action, Kind.LEAD_VEHICLE).supports_reasoning("to keep up with traffic")
    assert supported is (action is Action.ACCELERATING)


@given(st.integers(0, 5), st.sampled_from(["snow", "highway", "parked", "not", "two", "left"]))
def test_one_unknown_word_anywhere_makes_a_sentence_unsupported(place, word):
    words = ["because", "the", "light", "is", "red"]
    words.insert(place, word)
    assert Claim.UNCHECKABLE in read_reasoning(" ".join(words))


def test_a_reason_must_be_seen_and_must_explain_the_action():
    red = "because the light is red"
    assert situation(Action.SLOWING, Kind.RED_LIGHT).supports_reasoning(red)
    assert not situation(Action.SLOWING, Kind.GREEN_LIGHT).supports_reasoning(red)
    assert not situation(Action.ACCELERATING, Kind.RED_LIGHT).supports_reasoning(red)
    assert not situation(Action.STOPPED, Kind.RED_LIGHT).supports_reasoning("because the light turned red")
    assert not situation(Action.STOPPED, Kind.RED_LIGHT).supports_reasoning(red + " and traffic is stopped")
    assert kinds_cited(red + " and traffic is stopped") == {Kind.RED_LIGHT, Kind.LEAD_VEHICLE}


def test_a_car_that_pulls_away_is_not_why_we_slow_down():
    assert not situation(Action.SLOWING, Kind.LEAD_VEHICLE, trend=Trend.RECEDING).causes


def test_video_alone_claims_no_steady_speed():
    steady = "the car drives at a steady speed"
    assert situation(Action.CRUISING).supports_narration(steady)
    assert not situation(Action.MOVING).supports_narration(steady)
    assert not situation(Action.SLOWING).supports_narration("the car is driving forward")

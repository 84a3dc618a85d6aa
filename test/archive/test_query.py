import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.archive.query import read_query, tags_of
from drivecap_ros.drive.types import Action, Kind


@pytest.mark.parametrize(
    ("query", "needs"),
    [
        ("Where did we brake for a pedestrian?", "pedestrian, slowing"),
        ("when were we stopped at a red light", "red_light, stopped"),
        ("pulling away when the light turns green", "green_light, accelerating"),
        ("waiting for the light to turn green", "red_light, stopped"),
        ("the car slows because the car ahead is stopped", "lead_vehicle, slowing"),
        ("braking for a stopped car", "lead_vehicle, slowing"),
        ("where the car stopped for people", "pedestrian, stopped"),
        ("following another car", "lead_vehicle, cruising moving"),
        ("driving through a green light", "green_light, cruising moving"),
        ("stopped at traffic lights", "green_light red_light yellow_light, stopped"),
        ("red or yellow light", "red_light yellow_light"),
        ("accelerating after a stop", "accelerating"),
        ("starting to brake", "slowing"),
        ("left turn", "turn_left"),
        ("turning to the right", "turn_right"),
        ("stop sign", "stop_sign"),
        ("traffic is backed up", "heavy_traffic"),
        ("someone on a bike", "cyclist"),
        ("no cars ahead", "clear_road"),
        ("the car is not moving", "stopped"),
        ("stopped for no reason", "no reason, stopped"),
        ("driving in the snow", ""),
    ],
)
def test_what_a_query_asks_for(query, needs):
    assert ", ".join(" ".join(sorted(need)) for need in read_query(query).needs) == needs


def test_a_denial_bars_its_evidence():
    wish = read_query("slowing, but not for a pedestrian")
    fits = [wish.fit(tags_of(Action.SLOWING, "", "", [kind])) for kind in (Kind.RED_LIGHT, Kind.PEDESTRIAN)]
    assert fits == [wish.best_fit, wish.best_fit - 2]


def test_a_reason_counts_as_evidence_where_none_is_listed():
    wish = read_query("stopped at a red light")
    assert wish.fit(tags_of(Action.STOPPED, "The car is stopped", "because the light is red.", [])) == 4


WORDS = "not no without the a car ahead red light stop stopped turn left for or and ' | ( \\"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=5)).map(" ".join), st.sampled_from(Action))
def test_any_text_is_a_query(query, action):
    wish = read_query(query)
    assert 0 <= wish.fit(tags_of(action, query, query, [])) <= wish.best_fit
    assert all(wish.needs)

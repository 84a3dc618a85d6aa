"""Scenes are given in metres and projected through a camera 1.4 m above the road."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.types import Action, Box, Kind, Trend
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import FOCAL, Ego
from drivecap_ros.perception.road_users import RoadUsers, is_own_car

ASPECT = 9 / 16
CAR, PERSON, BICYCLE = (Thing.VEHICLE, 1.8, 1.5), (Thing.PERSON, 0.6, 1.7), (Thing.BICYCLE, 0.6, 1.0)
CRUISING = Ego(Action.CRUISING, 10, True, 0, ASPECT)
SLOWING = Ego(Action.SLOWING, 5, True, 0, ASPECT)
STOPPED = Ego(Action.STOPPED, 0, True, 0, ASPECT)


@pytest.fixture(scope="module", params=[2, 5])
def rate(request):
    return request.param


def at(model, ahead, right):
    thing, width, height = model
    x, y = np.array([right - width / 2, right + width / 2]), np.array([1.4 - height, 1.4]) / ASPECT
    (left, end), (top, bottom) = 0.5 + FOCAL * x / ahead, 0.5 + FOCAL * y / ahead
    return Detection(thing, 0.95, Box(left, top, end, bottom))


def watch(rate, ego, scene, seconds=2.0):
    """The kinds and trends at each moment."""
    users, times = RoadUsers(), np.arange(round(seconds * rate) + 1) / rate
    return [{seen.kind: seen.trend for seen in users.update(t, scene(t), ego)} for t in times]


@pytest.mark.parametrize(
    ("ego", "gap", "change", "trend"),
    [(CRUISING, 20, 0, Trend.NONE), (SLOWING, 22, -5, Trend.CLOSING), (STOPPED, 6, 3, Trend.RECEDING)],
)
def test_a_lead_vehicle_has_a_trend(rate, ego, gap, change, trend):
    assert watch(rate, ego, lambda t: [at(CAR, gap + change * t, 0.3)])[-1] == {Kind.LEAD_VEHICLE: trend}


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param(lambda t: [at(CAR, 30 - 10 * t, 2.5)], id="parked"),
        pytest.param(lambda t: [at(CAR, 35 - 10 * t, 0.8)], id="parked beside a bend"),
        pytest.param(lambda t: [at(CAR, 50 - 22 * t, -1)], id="oncoming"),
        pytest.param(lambda t: [at(CAR, 20, -3.4)], id="next lane"),
        pytest.param(lambda t: [at(CAR, 90, 0)], id="far ahead"),
        pytest.param(lambda t: [at(PERSON, 30 - 9 * t, 3.5)], id="on the pavement"),
    ],
)
def test_bystanders_are_no_evidence(rate, scene):
    assert not any(watch(rate, CRUISING, scene))


def test_a_row_of_parked_cars_does_not_keep_pace(rate):
    """Each is soon almost where the one before it was."""
    assert not any(
        watch(
            rate, CRUISING, lambda t: [at(CAR, 10 + (6.1 * k + 0.7 - 10 * t) % 30.5, 1) for k in range(5)], 4
        )
    )


def test_a_standing_car_does_not_keep_pace_when_our_speed_is_a_guess(rate):
    creeping = Ego(Action.MOVING, 9, False, 0, ASPECT, slower=7.5)
    assert not any(watch(rate, creeping, lambda t: [at(CAR, 9 - 1.5 * t, 0)]))


@pytest.mark.parametrize(("right", "blocked"), [(0.2, True), (2.5, False)])
def test_a_standing_car_far_ahead_spoils_a_clear_road(rate, right, blocked):
    users = RoadUsers()
    for t in np.arange(rate + 1) / rate:
        users.update(t, [at(CAR, 40 - 10 * t, right)], CRUISING)
    assert users.blocked is blocked


@pytest.mark.parametrize(
    ("ego", "change", "kept"), [(STOPPED, 0, True), (STOPPED, 1.5, False), (CRUISING, 0, False)]
)
def test_a_lorry_just_ahead_cannot_vanish_while_we_stand(rate, ego, change, kept):
    seen = watch(rate, ego, lambda t: [at(CAR, 5 + change * t, 0)] * int(t < 1.6), 6)
    assert seen[-1] == ({Kind.LEAD_VEHICLE: Trend.NONE} if kept else {})


def test_a_lorry_that_we_steer_round_is_forgotten():
    users, steering = RoadUsers(), Ego(Action.TURN_LEFT, 2, True, 0.3, ASPECT)
    for t, ego in enumerate([STOPPED] * 3 + [steering] * 2 + [STOPPED]):
        seen = users.update(t, [at(CAR, 5, 0)] * int(t < 2), ego)
    assert not seen and not users.blocked


def test_the_path_follows_a_bend(rate):
    bending_left = Ego(Action.CRUISING, 10, True, 0.15, ASPECT)
    assert Kind.LEAD_VEHICLE in watch(rate, bending_left, lambda t: [at(CAR, 20, -3)])[-1]
    assert not any(watch(rate, bending_left, lambda t: [at(CAR, 20, 0.5)]))


@pytest.mark.parametrize("side", [-1, 1])
def test_a_pedestrian_counts_before_reaching_our_lane(rate, side):
    assert (
        Kind.PEDESTRIAN in watch(rate, SLOWING, lambda t: [at(PERSON, 22 - 5 * t, side * (6 - 1.4 * t))])[-1]
    )
    assert not any(watch(rate, SLOWING, lambda t: [at(PERSON, 22 - 5 * t, side * (3 + 1.4 * t))]))


def test_a_rider_stays_a_cyclist_when_the_wheels_are_missed(rate):
    seen = watch(rate, SLOWING, lambda t: [at(PERSON, 12, 0.5), *[at(BICYCLE, 12, 0.5)] * int(t < 1.1)], 4)
    assert set(seen[-1]) == {Kind.CYCLIST}
    assert not any(Kind.PEDESTRIAN in kinds for kinds in seen)


def test_one_imagined_bicycle_does_not_make_a_cyclist(rate):
    seen = watch(rate, STOPPED, lambda t: [at(PERSON, 10, 0.5), *[at(BICYCLE, 10, 0.5)] * int(t == 1)], 3)
    assert not any(Kind.CYCLIST in kinds for kinds in seen)
    assert Kind.PEDESTRIAN in seen[-1]


def test_heavy_traffic_needs_neighbours_that_are_not_parked(rate):
    crawling = Ego(Action.SLOWING, 3, True, 0, ASPECT)

    def street(drift):
        return lambda t: [at(CAR, 9, 0), at(CAR, 22 - drift * t, -3.3), at(CAR, 20 - drift * t, 3.3)]

    assert Kind.HEAVY_TRAFFIC in watch(rate, crawling, street(0), 4)[-1]
    assert not any(Kind.HEAVY_TRAFFIC in kinds for kinds in watch(rate, crawling, street(3), 4))


def test_our_bonnet_is_not_a_vehicle():
    assert is_own_car(Detection(Thing.VEHICLE, 0.9, Box(0.1, 0.72, 0.9, 0.85)))
    assert not is_own_car(at(CAR, 2.5, 0))


@given(
    st.lists(st.tuples(st.sampled_from([CAR, PERSON]), st.integers(9, 40), st.integers(-16, 16)), max_size=5)
)
def test_mirroring_changes_nothing(rate, things):
    def street(side):
        return lambda t: [at(model, ahead - 3.1 * t, side * right * 0.37) for model, ahead, right in things]

    assert watch(rate, SLOWING, street(1)) == watch(rate, SLOWING, street(-1))


@pytest.mark.parametrize(("length", "kind"), [(0.6, Kind.PEDESTRIAN), (1.7, Kind.CYCLIST)])
def test_a_bicycle_that_crosses_shows_its_length(rate, length, kind):
    wheels = (Thing.BICYCLE, length, 1.0)
    seen = watch(rate, STOPPED, lambda t: [at(thing, 12, 1.3 * t - 4) for thing in (PERSON, wheels)], 3)
    assert set(seen[-1]) == {kind}

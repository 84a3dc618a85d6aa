"""Our messages end up in users' bags, so a released definition must never change."""

from pathlib import Path

import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from drivecap_ros.drive.types import Action, Kind, Trend

RELEASED = {
    "Annotation": "RIHS01_ab9e622997c0d82c698499ed3f1c331781e4698b8c37f6722766e95256742bdd",
    "DrivingCaption": "RIHS01_4717b10f472b1298907fd2f5958e5810646d8c9a08dbd84ce74eac153b1585ba",
    "Evidence": "RIHS01_5855e952ad9a449b91d55a344c466ed39a05f165761e19a816067d4d7d5dca3c",
    "PredictedControl": "RIHS01_9b01622a3530c1d276f549825f309cf79cebfb496e346806cccfac9534bdd84b",
    "StorySentence": "RIHS01_e47b3c7f77ded391c7dddb873a5dad45ddb3bad1af9391d5e72cfc5a8b4e8489",
    "Window": "RIHS01_480e3c6e3f2b8c94e2d391de3226384039bcd846cd021540fda2a9402eddb18b",
    "WindowSpec": "RIHS01_1e6a450d2774a21d838618290e1cea7374d4b375f7ef91bbd7fce7f6ffbe18f6",
}


@pytest.fixture(scope="module")
def store():
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in (Path(__file__).parents[2] / "msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"drivecap_ros/msg/{path.stem}"))
    return store


def test_released_definitions_keep_their_type_hashes(store):
    ours = [name for name in store.types if name.startswith("drivecap_ros/")]
    assert {name.split("/")[-1]: store.hash_rihs01(name) for name in ours} == RELEASED


@pytest.mark.parametrize(
    ("message", "prefix", "names"),
    [("DrivingCaption", "ACTION_", Action), ("Evidence", "KIND_", Kind), ("Evidence", "TREND_", Trend)],
)
def test_every_name_has_a_constant(store, message, prefix, names):
    constants, _ = store.fielddefs[f"drivecap_ros/msg/{message}"]
    found = {name: value for name, _, value in constants if name.startswith(prefix)}
    assert found == {prefix + name.name: name.value for name in names}

import pytest

from drivecap_ros.drive.types import Action, Box, Caption, Control, Evidence, Kind


@pytest.fixture
def caption():
    return Caption(
        t=12.5,
        action=Action.SLOWING,
        narration="the car slows down",
        reasoning="because the light is red",
        confidence=0.83,
        evidence=(Evidence(Kind.RED_LIGHT, 0.97, Box(0.49, 0.14, 0.51, 0.21)),),
        control=Control((0.5, 1.0), (3.1, 1.9), (0.0, -0.1)),
        speed=4.0,
    )

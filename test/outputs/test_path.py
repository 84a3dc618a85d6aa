import math
from dataclasses import replace

import pytest

from drivecap_ros.drive.types import Control
from drivecap_ros.outputs.path import predicted_path


@pytest.mark.parametrize(
    ("speed", "control", "first", "last"),
    [
        (4, Control((1, 2), (2, 0), (0, 0)), (0, 0), (4, 0)),
        (-1, Control((2,), (-1,), (0,)), (0, 0), (-2, 0)),
        (math.pi, Control((2,), (math.pi,), (-math.pi / 2,)), (0, 0), (4, -4)),
        (None, Control((-2, -1), (3, 3), (0, 0)), (-6, 0), (0, 0)),
    ],
)
def test_the_path_passes_through_the_car(caption, speed, control, first, last):
    path = predicted_path(replace(caption, speed=speed, control=control))
    assert [*path[0], *path[-1]] == pytest.approx([*first, *last], abs=0.01)


@pytest.mark.parametrize("control", [None, Control((1,), (math.nan,), (0,)), Control((1, 2), (1,), (0,))])
def test_no_usable_control_is_no_path(caption, control):
    assert predicted_path(replace(caption, control=control)) == []

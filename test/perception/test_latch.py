import numpy as np
import pytest

from drivecap_ros.drive.types import Box, Evidence, Kind
from drivecap_ros.perception.latch import Latch

SEEN = Evidence(Kind.PEDESTRIAN, 0.9, Box(0.1, 0.2, 0.3, 0.4))


@pytest.mark.parametrize("rate", [2, 5, 10])
def test_it_goes_by_time_and_not_by_frames(rate):
    latch, times = Latch(), np.arange(6 * rate) / rate
    on = [t for t in times if latch.update(t, SEEN if 1 <= t <= 4 and t != 3 else None)]
    assert 1.35 <= on[0] <= 1.5
    assert on == [t for t in times if on[0] <= t <= 5]


def test_one_sighting_is_ignored_except_in_the_first_window():
    latch = Latch()
    assert [latch.update(t / 2, SEEN if t == 2 else None) for t in range(5)] == [None] * 5
    assert Latch().update(0, SEEN) == SEEN


def test_held_evidence_has_no_box():
    latch = Latch()
    latch.update(0, SEEN)
    assert latch.update(0.5, None) == Evidence(Kind.PEDESTRIAN, 0.9)

from itertools import islice

import pytest

from drivecap_ros.api import caption
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.drive.errors import DrivecapError


def test_missing_input_is_named(tmp_path):
    with pytest.raises(DrivecapError, match=r"absent\.mp4: no such file"):
        next(caption(tmp_path / "absent.mp4"))


def test_one_captioner_serves_several_runs(demo_bag):
    captioner = Captioner()
    first, again = (list(islice(caption(demo_bag, captioner=captioner), 3)) for _ in range(2))
    assert [result.t for result in first] == [0.5, 1.0, 1.5]
    assert all(result.narration and result.speed is not None and result.control for result in first)
    assert first == again
    assert next(caption(demo_bag, captioner=captioner, motion=False)).speed is None

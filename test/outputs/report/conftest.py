from dataclasses import replace

import numpy as np
import pytest

from drivecap_ros.drive.types import Action, Box, Caption, Evidence, Kind
from drivecap_ros.outputs.spans import spans_of
from drivecap_ros.outputs.video import OverlayVideo


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """10 s of video whose grey level is 20 a second, at t m/s, unmeasured from 4 to 7 s, turning right."""
    path = tmp_path_factory.mktemp("private-folder") / "drive.mp4"
    with OverlayVideo(path) as video:
        for k in range(100):
            video.write(k / 10, np.full((90, 160, 3), 2 * k, np.uint8), None)
    rows = [f"{k / 10},{k / 10},{(350 + max(k - 10, 0) / 2) % 360}" for k in range(101) if not 40 < k < 70]
    path.with_suffix(".csv").write_text("\n".join(["t,speed_mps,course_deg", *rows]))
    return path


@pytest.fixture(scope="session")
def spans():
    """Three events, from 0, 3 and 6.5 s. The second cites a light, which is largest at 5 s."""
    captions = []
    for t in np.arange(0.5, 10, 0.5).tolist():
        caption = Caption(t, Action.CRUISING, "the car drives", "", 0.9, (), None)
        if t >= 6.5:
            caption = replace(caption, action=Action.STOPPED, narration="the car is stopped")
        elif t >= 3:
            light = Evidence(Kind.RED_LIGHT, 0.9, Box(0.6, 0.2, 0.8, 0.6 if t == 5 else 0.4))
            caption = Caption(t, Action.SLOWING, "the car slows", "as the light is red", 0.9, (light,), None)
        captions.append(caption)
    return spans_of(captions, 2, 10)

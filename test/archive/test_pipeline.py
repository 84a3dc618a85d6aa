import threading
from contextlib import closing
from pathlib import Path

import pytest

from drivecap_ros.api import caption
from drivecap_ros.archive.options import Options
from drivecap_ros.archive.pipeline import InputError, caption_inputs
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.sources.video import Video


def test_windows_of_several_inputs_share_a_batch(make_drive, captioner, monkeypatch):
    paths = [make_drive(f"{speed}.mp4", speed) for speed in (0, 5, 10)]
    alone = [list(caption(path, captioner=captioner)) for path in paths]
    batches, prepare = [], captioner._model.prepare
    monkeypatch.setattr(captioner, "batch", 4)
    monkeypatch.setattr(
        captioner._model, "prepare", lambda windows: batches.append(len(windows)) or prepare(windows)
    )
    assert [list(work.captions) for work in caption_inputs(paths, Options(), load=lambda: captioner)] == alone
    assert batches == [4, 2]


def test_the_next_input_is_opened_while_this_one_is_captioned(make_drive, captioner, monkeypatch):
    paths, opened, open_input = [make_drive("a.mp4"), make_drive("b.mp4")], threading.Event(), Options.open
    monkeypatch.setattr(Options, "open", lambda *a: (a[1] == paths[1] and opened.set()) or open_input(*a))
    with closing(caption_inputs(paths, Options(), load=lambda: captioner)) as works:
        assert next(next(works).captions).t == 0.5
        assert opened.wait(30)


def test_a_decoder_that_breaks_half_way_fails_one_input(make_drive, captioner, monkeypatch):
    frames = Video.frames

    def breaking(self, *arguments):
        for frame in frames(self, *arguments):
            yield frame if self.path.name == "b.mp4" or frame.t < 0.9 else 1 / 0

    monkeypatch.setattr(Video, "frames", breaking)
    works = caption_inputs([make_drive("a.mp4"), make_drive("b.mp4")], Options(), load=lambda: captioner)
    with pytest.raises(InputError, match=r"a\.mp4: ZeroDivisionError"):
        list(next(works).captions)
    assert [[each.t for each in work.captions] for work in works] == [[0.5, 1]]


@pytest.mark.slow
def test_no_result_depends_on_the_place_in_a_batch(demo_bag, make_drive):
    captioner, options = Captioner(batch=4), Options(rate=0.5)
    alone = list(caption(demo_bag, rate=0.5, captioner=captioner))
    works = caption_inputs([make_drive("a.mp4"), Path(demo_bag)], options, load=lambda: captioner)
    assert [list(work.captions) for work in works][1] == alone
    assert any(seen.box for each in alone for seen in each.evidence)

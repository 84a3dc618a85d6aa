import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from drivecap_ros.runtime.cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "drivecap"


def test_content_is_kept_by_identity():
    assert cached("m", "a", lambda: b"first") == b"first"
    assert cached("m", "a", lambda: b"second") == b"first"
    assert cached("m", "b", lambda: b"third") == b"third"


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"?", lambda b: bytes(4)]
)
def test_a_damaged_file_is_made_again(folder, damage):
    cached("m", "a", lambda: b"first")
    (path,) = folder.glob("*.blob")
    path.write_bytes(damage(path.read_bytes()))
    assert cached("m", "a", lambda: b"again") == b"again"
    assert cached("m", "a", lambda: b"third") == b"again"


def test_simultaneous_callers_make_it_once():
    made = []

    def make():
        made.append(1)
        time.sleep(0.1)
        return b"content"

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: cached("m", "a", make), range(3))) == [b"content"] * 3
    assert made == [1]


def test_a_failure_leaves_nothing_behind(folder):
    with pytest.raises(ZeroDivisionError):
        cached("m", "a", lambda: bytes(1 // 0))
    assert not list(folder.glob("*.blob"))


def test_an_unusable_folder_is_only_a_warning(folder, caplog):
    folder.write_text("a file is in the way")
    assert cached("m", "a", lambda: b"content") == b"content"
    assert "cannot cache" in caplog.text


def test_what_has_gone_unused_longest_makes_room(folder, monkeypatch):
    monkeypatch.setattr("drivecap_ros.runtime.cache._LIMIT_BYTES", 250)
    for name in "ab":
        cached(name, "", lambda: bytes(100))
    for path in folder.glob("*.blob"):
        os.utime(path, (0, 0))
    for name in "ac":
        cached(name, "", lambda: bytes(100))
    assert sorted(path.name[0] for path in folder.glob("*.blob")) == ["a", "c"]

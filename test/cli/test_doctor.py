import re
from importlib.util import find_spec

from drivecap_ros.cli import doctor
from drivecap_ros.cli.main import main


def test_a_sound_installation_passes(capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert re.search(r"^ok +model +grounded on \w+ \w+, \d+ ms a caption$", output, re.MULTILINE)
    assert ("the pipeline captioned a 720p frame" if find_spec("rclpy") else "not sourced") in output


def test_every_fault_is_named_with_its_remedy(capsys, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    absent = "timm", "rclpy", "cantools"
    monkeypatch.setattr(doctor, "find_spec", lambda name: name not in absent and find_spec(name))
    monkeypatch.setenv("PATH", "")
    assert main(["doctor", "--model", "absent"]) == 1
    output, errors = capsys.readouterr()
    assert errors.endswith("drivecap: these checks failed: packages, cache, model, ROS 2\n")
    for words in (
        "timm is missing",
        "set XDG_CACHE_HOME",
        "absent: no such",
        "no rclpy",
        "pip install 'drivecap_ros[can]'",
    ):
        assert words in output

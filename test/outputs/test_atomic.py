import pytest

from drivecap_ros.outputs.atomic import staged


def test_failure_keeps_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(RuntimeError), staged(path) as temporary:
        temporary.write_text("half")
        raise RuntimeError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_link_and_mode_survive(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    with staged(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)

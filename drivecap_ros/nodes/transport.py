"""Our Fast DDS profile: when it applies, and which shared-memory port a node takes with it."""

from __future__ import annotations

import os
import random
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

# By the RTPS standard, participant i of a domain takes data on the domain's first port + 11 + 2 i.
_FIRST_PORT, _PORTS_PER_DOMAIN, _USUAL_OFFSET = 7400, 250, 11
_KILTED_RCLPY = 9
_PARTICIPANTS = 16  # which of them we will be is not known yet


def use_our_transport() -> None:
    """Give Fast DDS room for camera frames, unless the user has a profile of their own."""
    for name in ("FASTRTPS", "FASTDDS"):
        if f"{name}_DEFAULT_PROFILES_FILE" in os.environ or Path(f"DEFAULT_{name}_PROFILES.xml").exists():
            return
    name = "FASTRTPS" if _is_before_kilted() else "FASTDDS"
    os.environ[f"{name}_DEFAULT_PROFILES_FILE"] = str(_our_profile())


def use_a_fresh_port(stack: ExitStack) -> None:
    """Wherever our profile is in use, also if a launch file or the user named it.

    Fast DDS would give a restarted node the killed one's port, made anew. If that one died while it was
    taking a message, its peers write to the old port for ever: the new node is discovered, but hears nothing.
    """
    use_our_transport()
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        if name in os.environ and Path(os.environ[name]).resolve() == _our_profile().resolve():
            own = Path(stack.enter_context(TemporaryDirectory(prefix="drivecap-")), "fastdds.xml")
            own.write_text(_on_a_fresh_port(_our_profile().read_text()))
            os.environ[name] = str(own)


def fresh_offset(domain: int, used: Collection[int]) -> int:
    """What to use in place of 11, so as to stay clear of `used` ports and inside the domain's range."""

    def clashes(offset: int) -> int:
        first = _FIRST_PORT + _PORTS_PER_DOMAIN * domain + offset
        return sum(first + 2 * participant in used for participant in range(_PARTICIPANTS))

    offsets = range(_USUAL_OFFSET, _PORTS_PER_DOMAIN - 2 * _PARTICIPANTS, 2)
    return min(random.sample(offsets, len(offsets)), key=clashes)


def _on_a_fresh_port(profile: str) -> str:
    """A profile's XML with its data port moved. The ports for discovery stay as they are."""
    # A port's file outlives a process that was killed.
    numbers = (path.name.partition("_port")[2] for path in Path("/dev/shm").glob("fast*_port*"))
    domain = os.environ.get("ROS_DOMAIN_ID", "")
    offset = fresh_offset(int(domain) if domain.isdigit() else 0, {int(n) for n in numbers if n.isdigit()})
    return profile.replace("</rtps>", f"<port><offsetd3>{offset}</offsetd3></port></rtps>")


def _is_before_kilted() -> bool:
    """By rclpy's version, since ROS_DISTRO is set only where a setup file was sourced."""
    version = ElementTree.parse(_share("rclpy") / "package.xml").findtext("version", "")
    return int(version.partition(".")[0]) < _KILTED_RCLPY


def _our_profile() -> Path:
    return _share("drivecap_ros") / "config" / "fastdds.xml"


def _share(package: str) -> Path:
    from ament_index_python import get_package_share_directory

    return Path(get_package_share_directory(package))

"""Keeps a restarted node off the shared-memory port of the one that was killed.

Fast DDS would give it the same port, made anew. If the old node died while it was taking a message, its peers
never notice, and write to the old port for ever: the new node is discovered, but hears nothing.
"""

from __future__ import annotations

import os
import random
from collections.abc import Collection
from pathlib import Path

# By the RTPS standard, participant i of a domain takes data on the domain's first port + 11 + 2 i.
_FIRST_PORT, _PORTS_PER_DOMAIN, _USUAL_OFFSET = 7400, 250, 11
_PARTICIPANTS = 16  # which of them we will be is not known yet


def fresh_offset(domain: int, used: Collection[int]) -> int:
    """What to use in place of 11, so as to stay clear of `used` ports and inside the domain's range."""

    def clashes(offset: int) -> int:
        first = _FIRST_PORT + _PORTS_PER_DOMAIN * domain + offset
        return sum(first + 2 * participant in used for participant in range(_PARTICIPANTS))

    offsets = range(_USUAL_OFFSET, _PORTS_PER_DOMAIN - 2 * _PARTICIPANTS, 2)
    return min(random.sample(offsets, len(offsets)), key=clashes)


def on_a_fresh_port(profile: str) -> str:
    """A profile's XML with its data port moved. The ports for discovery stay as they are."""
    # A port's file outlives a process that was killed.
    numbers = (path.name.partition("_port")[2] for path in Path("/dev/shm").glob("fast*_port*"))
    domain = os.environ.get("ROS_DOMAIN_ID", "")
    offset = fresh_offset(int(domain) if domain.isdigit() else 0, {int(n) for n in numbers if n.isdigit()})
    return profile.replace("</rtps>", f"<port><offsetd3>{offset}</offsetd3></port></rtps>")

"""What the nodes agree on: their namespace and quality of service."""

from __future__ import annotations

from rclpy.qos import DurabilityPolicy, QoSProfile

NAMESPACE = "drivecap"

NEWEST = QoSProfile(depth=1)
"""For windows and images: reliable, since large messages otherwise get lost, but never queued."""
RESULTS = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

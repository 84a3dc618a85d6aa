"""What every download from the Hugging Face hub needs first."""

from __future__ import annotations

_DAY = 86_400


def bound_timeout() -> None:
    """A huge HF_HUB_ETAG_TIMEOUT means "wait", but from 25 days it overflows in the hub's HTTP library."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)

"""What an input may ask of us. Beyond these it is refused before any long work."""

from drivecap_ros.drive.errors import DrivecapError

MIN_SIDE = 16
MAX_SIDE = 8192
MIN_RATE_HZ = 0.01
MAX_RATE_HZ = 60.0
MAX_FRAME_RATE_HZ = 1000.0
MAX_TABLE_BYTES = 64_000_000
MAX_GPX_BYTES = 16_000_000


def check_frame_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise DrivecapError(f"a frame is {width}x{height}; each side must be {MIN_SIDE} to {MAX_SIDE} pixels")


def check_frame_rate(rate: float) -> None:
    if not MIN_RATE_HZ <= round(rate, 2) <= MAX_FRAME_RATE_HZ:
        raise DrivecapError(
            f"the frame rate must be {MIN_RATE_HZ:g} to {MAX_FRAME_RATE_HZ:g} Hz, not {rate:g}"
        )


def check_rate(rate: float) -> None:
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise DrivecapError(f"the rate must be {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz, not {rate:g}")

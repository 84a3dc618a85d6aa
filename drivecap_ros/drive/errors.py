"""The one exception that users are meant to read."""


class DrivecapError(Exception):
    """A fault in the user's input or installation. The message is one line that names the cause."""

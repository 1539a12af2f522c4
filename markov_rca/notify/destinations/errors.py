"""The ways in which sending fails."""

from datetime import timedelta


class SendError(Exception):
    """Its text is stored and shown, so it holds neither the URL nor the answer's body."""

    def __init__(self, text: str, retry_after: timedelta = timedelta(0)) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class Refused(SendError):
    """Sending the same message again would not help."""


class Unreachable(SendError):
    """The destination's other messages would fare no better just now."""

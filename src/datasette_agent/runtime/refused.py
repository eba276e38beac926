"""The one way to turn down a request, whichever interface it came through."""


class Refused(Exception):
    """Its message is shown to the user. `details` go to an HTTP client beside it."""

    def __init__(self, message: str, status: int = 400, **details: object) -> None:
        super().__init__(message)
        self.status, self.details = status, details

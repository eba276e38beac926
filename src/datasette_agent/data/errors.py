class DataError(Exception):
    """A refusal or failure whose message is safe to show to this actor. `details` holds names worth trying."""

    missing_table = ""

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details

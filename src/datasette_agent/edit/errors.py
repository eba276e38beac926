"""What can go wrong. Each message is written for the model that has to act on it."""


class EditError(ValueError):
    """The edit cannot be made as it was asked for."""


class EditApplyError(EditError):
    """The edit at `index` of a batch failed; `applied` lists those before it, none of which was kept."""

    def __init__(self, message: str, applied: list[str], index: int) -> None:
        super().__init__(message)
        self.applied = applied
        self.index = index


class NotFound(Exception):
    """No text has this ref, or it has no such version."""


class Conflict(Exception):
    """Someone else changed the text first. Nothing was saved."""


class MergeConflict(Conflict):
    """Both sides changed the same place, at `line` of the base."""

    def __init__(self, line: int) -> None:
        super().__init__(f"Both sides changed the text at line {line}.")
        self.line = line


class StoreError(Exception):
    """The disk or service behind a store failed or refused."""


def unconfirmed(cause: str) -> StoreError:
    return StoreError(f"{cause} The change may or may not have been saved: view the text before trying again.")

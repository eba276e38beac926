"""Lines and bytes. Only LF and CRLF end a line."""

from collections.abc import Callable

from .errors import EditError

LARGEST_BYTES = 20_000_000


def require_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        problem = "is missing" if value is None else f"must be a string, not {type(value).__name__}"
        raise EditError(f"{name} {problem}.")
    return value


def check_size(size: int) -> None:
    if size > LARGEST_BYTES:
        raise EditError(f"The text is {size:,} bytes long; the limit is {LARGEST_BYTES:,}.")


def encode(text: str, name: str = "The content") -> bytes:
    try:
        data = require_text(name, text).encode()
    except UnicodeEncodeError as error:
        raise EditError(f"{name} has half a surrogate pair at character {error.start + 1:,}.") from None
    check_size(len(data))
    return data


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise EditError(f"The content is not UTF-8 text: see byte {error.start + 1:,}.") from None


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text  # the test is far quicker than the search


def count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def offset_after(text: str, lines: int) -> int:
    """Where the first `lines` lines end."""
    pieces = text.split("\n", lines)
    return len(text) - (len(pieces[-1]) if len(pieces) > lines else 0)


def line_end_near(text: str, offset: int) -> str | None:
    """The end of the line that holds `offset`, or else of the one before."""
    found = text.find("\n", offset)
    if found < 0 and (found := text.rfind("\n")) < 0:
        return None
    return "\r\n" if text.endswith("\r", 0, found) else "\n"


def shared_ends[Text: (str, bytes)](one: Text, other: Text) -> tuple[int, int]:
    """The lengths of the start and of the end that both have; the two do not overlap."""
    most = min(len(one), len(other))
    head = _longest(most, lambda low, high: other.startswith(one[low:high], low))
    tail = _longest(
        most - head, lambda low, high: other.endswith(one[len(one) - high : len(one) - low], 0, len(other) - low)
    )
    return head, tail


def _longest(most: int, agree_between: Callable[[int, int], bool]) -> int:
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if agree_between(low, middle) else (low, middle - 1)
    return low

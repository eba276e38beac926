"""A file that is being read, and what each format's reader makes of it."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import DataError

Value = str | int | float | None
Row = list[Value]
Progress = Callable[[float], None]  # is told the share that has been read, and may raise to stop the reading

LONGEST_ROW = 10_000_000
MOST_COLUMNS = 900  # an undo holds each row twice, in a table of at most 2,000 columns
SAMPLE_BYTES = 200_000
# Those that Windows saves in. With every encoding to choose from, a short file is too often taken for a rare one.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp932", "cp949", "gb18030", "big5", *(f"cp125{n}" for n in range(8))]


@dataclass
class Sheet:
    """The rows of one table, to be read once. `header` and `notes` may grow while they are read."""

    name: str
    rows: Iterator[Row]
    header: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None  # the mark that the format makes likely: "point" or "comma"
    is_typed: bool = False  # whether what the file gives as text is text, even if it looks like a number


class Source:
    def __init__(self, path: Path, progress: Progress, encoding: str | None) -> None:
        self.path, self.progress, self.size = path, progress, path.stat().st_size
        self.notes: list[str] = []
        self.encoding = encoding
        self._position = 0
        self._span: tuple[float, float] = (0, 1)
        self._row_start: int | None = None

    def text(self, newline: str | None = "", span: tuple[float, float] = (0, 1)) -> io.TextIOWrapper:
        """From the start. `span` is the part of the whole progress that this pass makes."""
        self.encoding = self.encoding or self._detect_encoding()
        self._position, self._row_start, self._span = 0, None, span
        return io.TextIOWrapper(io.BufferedReader(_Watched(self.path, self._advance)), self.encoding, newline=newline)

    def start_row(self) -> None:
        """From here on, a row past the limit is refused before it fills the memory."""
        self._row_start = self._position

    def _advance(self, count: int) -> None:
        self._position += count
        if self._row_start is not None:
            check_length(self._position - self._row_start)
        start, end = self._span
        self.progress(start + (end - start) * self._position / max(self.size, 1))

    def _detect_encoding(self) -> str:
        import chardet  # slow to import

        found = chardet.detect_all(_telling_cells(self.path), include_encodings=_ENCODINGS, ignore_threshold=True)
        encoding: str = max(found, key=_likelihood)["encoding"] or "utf-8"
        if not encoding.lower().startswith("utf"):
            self.notes.append(f"The text was read as {encoding}. If letters look wrong, save the file as UTF-8.")
        return encoding


def _telling_cells(path: Path) -> bytes:
    """Only those beyond ASCII tell the encoding, and the first of them may come late."""
    sample = bytearray()
    with path.open("rb") as file:
        while len(sample) < 5 * SAMPLE_BYTES and (block := file.read(SAMPLE_BYTES)):
            sample += b"" if block.isascii() else block
    return b" ".join(cell for cell in re.split(rb'[,;\t"\r\n]', sample) if not cell.isascii())


def _likelihood(guess: Any) -> float:
    """A few accents fit many encodings about equally, and then the commonest should win."""
    confidence: float = guess["confidence"]
    return confidence * 1.5 + 0.015 if guess["encoding"] == "Windows-1252" else confidence


class _Watched(io.FileIO):
    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        super().__init__(path)
        self._on_read = on_read

    def readinto(self, buffer: Any) -> int:
        self._on_read(count := super().readinto(buffer) or 0)
        return count


def check_length(row_bytes: int) -> None:
    if row_bytes > LONGEST_ROW:
        raise DataError(f"One of its rows is longer than the limit of {LONGEST_ROW // 10**6} MB.")


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(f"It has more than {MOST_COLUMNS} columns, which is the limit.")


def quoted(value: object) -> str:
    """A value of the file, for a message."""
    text = " ".join(str(value).split())
    return f'"{text[:79]}…"' if len(text) > 80 else f'"{text}"'

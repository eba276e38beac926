"""Dates as people write them. A reading gives ISO text, or None. A date that is ISO already stays as it is."""

import functools
import re
from contextlib import suppress
from datetime import date, time

FIRST_SHORT_YEAR = 1969  # as in POSIX, 69 is 1969 and 68 is 2068
is_iso = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|UTC|[-+][\d:]+))?)?", re.A).fullmatch

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: n for n, name in enumerate(_NAMES.split(), 1) for spelling in (name, name[:3])} | {"sept": 9}
_TIMED = re.compile(r"(.+?)(?:,? +|T)(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?([ap]m)? ?(Z|[-+]\d\d:\d\d)?", re.A | re.I)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)", re.A)
_NAMED = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{order},?[- /](?P<y>\d{{4}}|\d\d)", re.A | re.I)
    for order in (
        r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- /](?P<m>[a-z]{3,9})\.?",
        r"(?P<m>[a-z]{3,9})\.?[- /](?P<d>\d\d?)(?:st|nd|rd|th)?",
    )
]


def _parts(order: str, text: str) -> dict[str, str] | None:
    if found := _NUMERIC.fullmatch(text):
        parts = dict(zip("ymd" if len(found[1]) == 4 else order, found.group(1, 3, 4), strict=True))
        # 1.2.24 is a version, and nobody puts a short year first without padding the rest.
        needs_padding = len(parts["y"]) == 2 and (found[2] == "." or order == "ymd")
        return None if len(parts["y"]) == 1 or len(parts["d"]) > 2 or (needs_padding and len(text) < 8) else parts
    found = _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text)
    return found and found.groupdict() | {"m": str(_MONTHS.get(found["m"].lower(), 0))}


@functools.lru_cache(maxsize=20_000)
def _day(order: str, text: str) -> str | None:
    if parts := _parts(order, text):
        year = int(parts["y"])
        year = year if len(parts["y"]) == 4 else FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
        with suppress(ValueError):
            return date(year, int(parts["m"]), int(parts["d"])).isoformat()
    return None


def _read(order: str, text: str) -> str | None:
    if is_iso(text):
        return text
    if len(text) > 60:
        return None
    if ":" not in text or not (timed := _TIMED.fullmatch(text)):
        return _day(order, text)
    written, hour, minute, second, fraction, half, zone = timed.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half and int(hour) <= 12 else int(hour)
    with suppress(ValueError):
        clock = time(hours, int(minute), int(second or 0))
        return (day := _day(order, written)) and f"{day} {clock}{fraction}{zone}"
    return None


def has_short_year(text: str) -> bool:
    return not re.search(r"\d{4}", text.partition(":")[0])


def is_dotted(text: str) -> bool:
    """As in 03.04.2026, which no country writes with the month first."""
    return bool(re.match(r"\d\d?\.\d\d?\.\d{4}", text))


READINGS = {order: functools.partial(_read, order) for order in ("dmy", "mdy", "ymd")}

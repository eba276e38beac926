"""Numbers as people write them. A reading gives None for a text that it cannot take without loss."""

import re
from collections.abc import Callable
from decimal import Decimal

CURRENCIES = "$€£¥"
SAFE_DIGITS = 15  # a float keeps this many, whatever they are
is_whole = re.compile(rf"0|-?[1-9][0-9]{{0,{SAFE_DIGITS - 1}}}").fullmatch

_AS_ASCII = {0x2212: "-"} | {0xFEE0 + ord(c): c for c in "0123456789.,+-()"}  # the minus sign, and full-width forms
_NEGATIVE = re.compile(r"\((.+)\)|(.*[0-9])-")
_CURRENCY = re.compile(rf"^([-+]?)[{CURRENCIES}]\s?|\s?[{CURRENCIES}]$")
_PHONE = re.compile(r"\+[0-9]{7,}|\+[0-9.]*\.[0-9]{7,}")


def exact_integer(number: int) -> int | None:
    return number if -(2**63) <= number < 2**63 else None


def exact_float(text: str) -> float | None:
    """Programs print a float in its fewest digits, or in seventeen."""
    number = float(text)
    return number if Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}")) else None


def _reading(mark: str, group: str) -> Callable[[str], int | float | None]:
    is_plain = re.compile(rf"-?(?:0|[1-9][0-9]*)[{mark}][0-9]+").fullmatch
    # An ordinary space groups digits only before a fraction, since "555 123 456" is a phone number.
    spaced = rf"[1-9]\d{{0,2}}(?: \d{{3}})+(?=[{mark}])"
    grouped = rf"[1-9]\d{{0,2}}(?:,\d\d)*(?:[{group}'\u2019\u00a0\u202f\u2009]\d{{3}})+"
    # Without a fraction, an exponent needs its sign, since "12E3" is a code.
    rest = rf"(?:[{mark}](\d+)([eE][-+]?\d{{1,3}})?|([eE][-+]\d{{1,3}}))?"
    written = re.compile(rf"([-+]?)(0|[1-9]\d*|{grouped}|{spaced}|(?=[{mark}])){rest}", re.ASCII).fullmatch

    def read(text: str) -> int | float | None:
        if is_whole(text):
            return int(text)
        if len(text) <= SAFE_DIGITS and is_plain(text):
            return float(text.replace(",", "."))
        if len(text) > 60 or _PHONE.fullmatch(text := text if text.isascii() else text.translate(_AS_ASCII)):
            return None
        if negative := _NEGATIVE.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        if not (found := written(_CURRENCY.sub(r"\1", text, count=1))):
            return None
        whole, exponent = found[1] + re.sub(r"\D", "", found[2]), found[4] or found[5] or ""
        return exact_float(f"{whole}.{found[3] or 0}{exponent}") if found[3] or exponent else exact_integer(int(whole))

    return read


READINGS = {"point": _reading(".", ","), "comma": _reading(",", ".")}

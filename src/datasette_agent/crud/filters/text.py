"""Text functions. They count characters, and know case beyond ASCII."""

import functools
import re
from dataclasses import replace

from ..errors import CrudError
from ..kinds import Kind
from .casts import to_number, to_text
from .conditions import at_least_one
from .functions import function
from .sql import Spelling, computed
from .value import Value, apply, choice, constant, setting, whole
from .vectors import items_of

_BLANKS = " \t\r\n"
_UNICODE_BLANKS = (
    _BLANKS + "\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
)
_FAR = 2**30

_LENGTH = computed("nchar", len, "length($0)", "length($0)")
_BYTES = computed("bytes", lambda text: len(text.encode()), "octet_length(convert_to($0, 'UTF8'))")
_JOIN = replace(computed("paste", lambda *parts: "".join(parts), "($*)", "($*)"), separator=" || ")
_NA_AS_TEXT = Spelling("coalesce($0, 'NA')", python=lambda text: "NA" if text is None else text)
_FIRST = "greatest(trunc($1), 1)"
_SUBSTRING = computed(
    "substr",
    lambda text, start, stop: str(text)[max(int(start), 1) - 1 : max(int(stop), 0)],
    f"CASE WHEN $1 + $2 IS NOT NULL THEN "
    f"substr($0, CAST({_FIRST} AS integer), CAST(greatest(trunc($2) - {_FIRST} + 1, 0) AS integer)) END",
)
_TRIMS = {
    "both": computed("trim", str.strip, "btrim($0, $1)", "trim($0, $1)"),
    "left": computed("ltrim", str.lstrip, "ltrim($0, $1)", "ltrim($0, $1)"),
    "right": computed("rtrim", str.rstrip, "rtrim($0, $1)", "rtrim($0, $1)"),
}
_SQUISH = computed(
    "squish",
    lambda text, blanks: re.sub(f"[{blanks}]+", " ", str(text)),
    "regexp_replace($0, '[' || $1 || ']+', ' ', 'g')",
)
STARTS = computed("starts", str.startswith, "starts_with($0, $1)", "(substr($0, 1, length($1)) = $1)")
ENDS = computed("ends", str.endswith, "(right($0, length($1)) = $1)", "(substr($0, -length($1), length($1)) = $1)")
CONTAINS = computed("contains", lambda text, part: part in text, "(strpos($0, $1) > 0)", "(instr($0, $1) > 0)")


@functools.cache
def _letter_map(upper: bool) -> dict[int, str]:
    """Base R maps one character to one, so ß has no upper case."""
    mapped = {point: chr(point).upper() if upper else chr(point).lower() for point in range(0x1F000)}
    single = {point: letter for point, letter in mapped.items() if len(letter) == 1 and letter != chr(point)}
    return single if upper else single | {ord("İ"): "i"}


def _simple_case(upper: bool, text: object) -> str:
    text = str(text)
    return (text.upper() if upper else text.lower()) if text.isascii() else text.translate(_letter_map(upper))


def _enter_case(case: str) -> None:
    upper = case == "upper"
    simple = computed(
        f"to{case}",
        functools.partial(_simple_case, upper),
        f'CASE WHEN octet_length($0) = length($0) THEN {case}($0 COLLATE "C") ELSE translate($0, $1, $2) END',
    )
    full = computed(
        f"str_to_{case}", str.upper if upper else str.lower, f'({case}($0 COLLATE "und-x-icu") COLLATE "C")'
    )

    @function(f"to{case}(x)")
    def base(x: Value) -> Value:
        if (x := to_text(x)).is_constant:
            return apply(simple, Kind.TEXT, x)
        letters = _letter_map(upper)
        tables = constant("".join(map(chr, letters))), constant("".join(letters.values()))
        return apply(replace(simple, sqlite=(simple.sqlite or "").replace("$*", "$0")), Kind.TEXT, x, *tables)

    @function(f"str_to_{case}(string)")
    def stringr(x: Value) -> Value:
        return apply(full, Kind.TEXT, to_text(x))


_enter_case("lower")
_enter_case("upper")


@function("str_length(string)")
def _length(x: Value) -> Value:
    return apply(_LENGTH, Kind.INTEGER, to_text(x))


@function("nchar(x, type = 'chars')")
def _nchar(x: Value, unit: Value) -> Value:
    if x.kind in (Kind.LOGICAL, Kind.DATE):
        raise CrudError("nchar() is for text. Convert with as.character() first.")
    return apply(_LENGTH if choice(unit, "type", "chars", "bytes") == "chars" else _BYTES, Kind.INTEGER, to_text(x))


@function("nzchar(x)")
def _nzchar(x: Value) -> Value:
    return apply("coalesce($0 <> '', 1 = 1)", Kind.LOGICAL, to_text(x))


@function("substr(x, start, stop)", "substring(text, first, last = 1000000)")
def _substring(x: Value, start: Value, stop: Value) -> Value:
    if x.table is None and (start.table is not None or stop.table is not None):
        raise CrudError("In R, substr() of one string uses only the first row's positions.")
    return apply(_SUBSTRING, Kind.TEXT, to_text(x), to_number(start), to_number(stop))


@function("str_sub(string, start = 1, end = -1)")
def _str_sub(x: Value, start: Value, end: Value) -> Value:
    def position(at: Value) -> Value:
        if at.is_constant and whole(at, "A position") >= 0:
            return constant(min(int(at.constant), _FAR))
        return apply("CASE WHEN $0 < 0 THEN $0 + $1 + 1 ELSE $0 END", Kind.DOUBLE, to_number(at), _length(x))

    return apply(_SUBSTRING, Kind.TEXT, to_text(x), position(start), position(end))


def _trim(blanks: str, x: Value, side: Value) -> Value:
    return apply(_TRIMS[choice(side, "The side", *_TRIMS)], Kind.TEXT, to_text(x), constant(blanks))


function("trimws(x, which = 'both')")(functools.partial(_trim, _BLANKS))
function("str_trim(string, side = 'both')")(functools.partial(_trim, _UNICODE_BLANKS))


@function("str_squish(string)")
def _squish(x: Value) -> Value:
    return _trim(" ", apply(_SQUISH, Kind.TEXT, to_text(x), constant(_UNICODE_BLANKS)), constant("both"))


def _join(parts: list[Value], separator: Value) -> Value:
    gap = [separator] if setting(separator, "The separator", Kind.TEXT) else []
    return apply(_JOIN, Kind.TEXT, *[piece for part in at_least_one(parts) for piece in (*gap, part)][len(gap) :])


def _paste(keep_na: bool, parts: list[object], separator: Value, collapse: Value | None) -> Value:
    lists = [[to_text(item) for item in items_of(part)] for part in parts]
    if not keep_na:
        lists = [[apply(_NA_AS_TEXT, Kind.TEXT, item) for item in items] for items in lists]
    if collapse is None and all(len(items) == 1 for items in lists):
        return _join([items[0] for items in lists], separator)
    if collapse is None or len(lists) != 1 or not all(item.is_constant for item in lists[0]):
        raise CrudError("Paste single values, or collapse one list of constants: paste(c('a', 'b'), collapse = '|').")
    return _join(lists[0], collapse)


function("paste(..., sep = ' ', collapse = NULL)", special="...")(functools.partial(_paste, False))
function("str_c(..., sep = '', collapse = NULL)", special="...")(functools.partial(_paste, True))


@function("paste0(..., collapse = NULL)", special="...")
def _paste0(parts: list[object], collapse: Value | None) -> Value:
    return _paste(False, parts, constant(""), collapse)


def _affix(spelling: Spelling, x: Value, affix: Value) -> Value:
    if not {x.kind, affix.kind} <= {Kind.TEXT, Kind.ANY}:
        raise CrudError("startsWith() and endsWith() take text. Convert with as.character() first.")
    return apply(spelling, Kind.LOGICAL, to_text(x), to_text(affix))


function("startsWith(x, prefix)")(functools.partial(_affix, STARTS))
function("endsWith(x, suffix)")(functools.partial(_affix, ENDS))

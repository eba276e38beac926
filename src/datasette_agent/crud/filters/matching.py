"""Functions that look for a pattern in text."""

import functools
import re
from dataclasses import dataclass, replace

import regex
from sqlalchemy import Dialect, Text, TypeDecorator, literal

from ..errors import CrudError
from ..kinds import Kind
from . import patterns
from .casts import to_text
from .conditions import coalesce, negate
from .functions import function
from .patterns import ICU, PCRE, TRE, Rewriter
from .sql import Spelling, computed
from .text import CONTAINS, ENDS, STARTS
from .value import FALSE, Value, apply, constant, flag, setting

MATCH_SECONDS = 0.25  # for one value; it stops a pattern that would backtrack for ever


@dataclass(frozen=True)
class Pattern:
    source: Value
    dialect: patterns.Dialect | None  # None for fixed text
    ignore_case: bool = False

    @property
    def text(self) -> str:
        return str(setting(self.source, "A pattern", Kind.TEXT))

    def rewritten(self, frame: str = "%s") -> Rewriter:
        if self.dialect is None:
            escaped = re.sub(r"[^\w\s<>]", r"\\\g<0>", self.text)
            return Rewriter(frame % escaped, TRE, self.ignore_case)
        source = self.text.removeprefix("(?i)")
        return Rewriter(frame % source, self.dialect, self.ignore_case or source != self.text)


class _Regex(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return patterns.for_postgres(value) if value and dialect.name == "postgresql" else value


@functools.lru_cache(64)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


def _first(text: object, pattern: str) -> str | None:
    found = _compiled(pattern).search(str(text), timeout=MATCH_SECONDS)
    return found[0] if found else None


def _replace(text: object, pattern: str, replacement: str, count: int) -> str:
    template = re.sub(r"\\(\d)", r"\\g<\1>", replacement)
    return _compiled(pattern).sub(template, str(text), count, timeout=MATCH_SECONDS)


_DETECT = computed("detect", lambda text, pattern: _first(text, pattern) is not None, "($0 ~ $1)")
_EXTRACT = computed("extract", _first, "regexp_substr($0, $1)")
_COUNT = computed(
    "count",
    lambda text, pattern: len(_compiled(pattern).findall(str(text), timeout=MATCH_SECONDS)),
    "regexp_count($0, $1)",
)
_REPLACE = computed("replace", _replace, "regexp_replace($0, $1, $2, CASE $3 WHEN 0 THEN 'g' ELSE '' END)")
_LIKE = Spelling(sqlite="($0 LIKE $1)", postgresql="(($0 COLLATE \"C\") ILIKE $1 ESCAPE '')", what="%like%")


def _bound(pattern: str, x: Value) -> Value:
    try:
        _compiled(pattern)
    except regex.error as error:
        raise CrudError(f"The pattern is not valid: {str(error).partition(' at position')[0]}.") from None
    return constant(pattern) if x.is_constant else Value(Kind.TEXT, expression=literal(pattern, _Regex()))


@function("fixed(pattern, ignore_case = FALSE)")
def _fixed(source: Value, ignore_case: Value) -> Pattern:
    return Pattern(source, None, flag(ignore_case, "ignore_case"))


@function("regex(pattern, ignore_case = FALSE)")
def _regex(source: Value, ignore_case: Value) -> Pattern:
    return Pattern(source, ICU, flag(ignore_case, "ignore_case"))


def _stringr(pattern: object) -> Pattern:
    pattern = Pattern(pattern, ICU) if isinstance(pattern, Value) else pattern
    if not isinstance(pattern, Pattern) or pattern.source.constant == "":
        raise CrudError("Give one pattern that is not empty. For any of several, write 'a|b'.")
    return pattern


def _base(source: Value, ignore_case: Value, perl: Value, fixed: Value) -> Pattern:
    setting(source, "A pattern", Kind.TEXT)
    if not flag(fixed, "fixed"):
        return Pattern(source, PCRE if flag(perl, "perl") else TRE, flag(ignore_case, "ignore.case"))
    if flag(ignore_case, "ignore.case"):
        raise CrudError("R drops ignore.case when fixed = TRUE. Use str_detect(x, fixed('a', ignore_case = TRUE)).")
    return Pattern(source, None)


def _detect(x: Value, pattern: Pattern, plainly: Spelling = CONTAINS, frame: str = "%s") -> Value:
    x = to_text(x)
    if pattern.dialect is None and not pattern.ignore_case:
        # stringr gives NA for an empty pattern.
        part = pattern.source if pattern.source.is_constant else apply("nullif($0, '')", Kind.TEXT, pattern.source)
        return apply(plainly, Kind.LOGICAL, x, to_text(part))
    return apply(_DETECT, Kind.LOGICAL, x, _bound("(?s)" + pattern.rewritten(frame).text, x))


@function("grepl(pattern, x, ignore.case = FALSE, perl = FALSE, fixed = FALSE)")
def _grepl(source: Value, x: Value, *options: Value) -> Value:
    return coalesce([_detect(x, _base(source, *options)), FALSE])


def _str_detect(plainly: Spelling, frame: str, x: Value, pattern: object, negated: Value) -> Value:
    found = _detect(x, _stringr(pattern), plainly, frame)
    return negate(found) if flag(negated, "negate") else found


for _name, _plainly, _frame in (("detect", CONTAINS, "%s"), ("starts", STARTS, "^(%s)"), ("ends", ENDS, "(%s)$")):
    _build = functools.partial(_str_detect, _plainly, _frame)
    function(f"str_{_name}(string, pattern, negate = FALSE)", special="pattern")(_build)


def _str_like(ignore_case: bool, x: Value, like: Value) -> Value:
    """stringr swaps the two wildcards for their patterns, and reads the rest as a pattern too."""
    source = setting(like, "A pattern", Kind.TEXT)
    for wildcard, meaning in (("%", ".*"), ("_", ".")):
        source = re.sub(rf"(?<![\\\[]){wildcard}(?!\])", meaning, source)
    return _detect(x, Pattern(constant(f"^{source}$"), ICU, ignore_case))


function("str_like(string, pattern)")(functools.partial(_str_like, False))
function("str_ilike(string, pattern)")(functools.partial(_str_like, True))


@function("%like%(x, pattern)")
def _like(x: Value, like: Value) -> Value:
    setting(like, "A pattern", Kind.TEXT)
    if x.kind not in (Kind.TEXT, Kind.INTEGER, Kind.DATE, Kind.ANY):
        raise CrudError("%like% takes text.")
    return apply(_LIKE, Kind.LOGICAL, to_text(x), like)


def _on_matches(spelling: Spelling, kind: Kind, x: Value, pattern: Pattern, every: bool, *rest: Value) -> Value:
    """Here it matters which text matches, and engines agree less on that than on whether any does."""
    x, rewriter = to_text(x), pattern.rewritten()
    text = ("(?p)(?s)" if pattern.dialect is TRE else "(?s)") + rewriter.text
    bound = _bound(text, x)
    if every and (_first("", text) is not None or rewriter.looks_around):
        raise CrudError("To count or replace every match, use a pattern that must take a character and has no \\\\b.")
    if pattern.dialect is TRE and re.search(r"[*+?}]\?", rewriter.text):
        raise CrudError("Add perl = TRUE for a lazy repeat.")
    if rewriter.has_choices and pattern.dialect is not TRE:
        spelling = replace(spelling, postgresql=None, what="Taking the text that | or a lazy repeat matches")
    return apply(spelling, kind, x, bound, *rest)


def _substitute(every: bool, x: Value, pattern: Pattern, replacement: Value) -> Value:
    text = setting(replacement, "The replacement", Kind.TEXT)
    groups = 0 if pattern.dialect is None else len(re.findall(r"\((?!\?)", pattern.rewritten().text))
    if any(not "1" <= group <= str(min(groups, 9)) for group in re.findall(r"\\(.?)", text, re.S)):
        raise CrudError("In a replacement, a backslash can only name a group of the pattern, as in '\\\\1'.")
    return _on_matches(_REPLACE, Kind.TEXT, x, pattern, every, replacement, constant(0 if every else 1))


def _sub(every: bool, source: Value, replacement: Value, x: Value, *options: Value) -> Value:
    return _substitute(every, x, _base(source, *options), replacement)


def _str_replace(every: bool, x: Value, pattern: object, replacement: Value | None = None) -> Value:
    return _substitute(every, x, _stringr(pattern), replacement or constant(""))


for _every, _prefix, _suffix in ((False, "", ""), (True, "g", "_all")):
    _options = "ignore.case = FALSE, perl = FALSE, fixed = FALSE"
    function(f"{_prefix}sub(pattern, replacement, x, {_options})")(functools.partial(_sub, _every))
    function(
        f"str_replace{_suffix}(string, pattern, replacement)",
        f"str_remove{_suffix}(string, pattern)",
        special="pattern",
    )(functools.partial(_str_replace, _every))


@function("str_extract(string, pattern)", special="pattern")
def _str_extract(x: Value, pattern: object) -> Value:
    return _on_matches(_EXTRACT, Kind.TEXT, x, _stringr(pattern), False)


@function("str_count(string, pattern)", special="pattern")
def _str_count(x: Value, pattern: object) -> Value:
    return _on_matches(_COUNT, Kind.INTEGER, x, _stringr(pattern), True)

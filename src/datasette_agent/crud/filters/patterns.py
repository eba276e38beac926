"""R's three dialects of regular expression, rewritten in a form that Python and PostgreSQL read alike.

Every class, anchor and letter case is spelled out, so neither engine's own defaults or locale count.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass

import regex

from ..errors import CrudError

LONGEST_PATTERN = 1_000
MOST_REPEATS = 255
LARGEST_PATTERN = 5_000  # in characters, with every counted repeat written out
DEEPEST_PATTERN = 20

_LINE_ENDS = r"\n-\r\u0085\u2028\u2029"
_ASCII = {
    "alpha": "A-Za-z",
    "digit": "0-9",
    "alnum": "0-9A-Za-z",
    "upper": "A-Z",
    "lower": "a-z",
    "space": r"\t-\r ",
    "blank": r"\t ",
    "punct": r"!-/:-@\[-`{-~",
    "xdigit": "0-9A-Fa-f",
    "word": "0-9A-Za-z_",
}
_LETTERS = {"alpha": r"\p{Alphabetic}", "upper": r"\p{Uppercase}", "lower": r"\p{Lowercase}"}
_UNBROKEN = r"\u1680\u2000-\u2006\u2008-\u200a\u205f\u3000"


@dataclass(frozen=True, eq=False)
class Dialect:
    classes: dict[str, str]
    dot: str
    end: str


TRE = Dialect(  # base R's default
    _ASCII
    | _LETTERS
    | {"alnum": r"\p{Alphabetic}\p{Nd}", "word": r"\p{Alphabetic}\p{Nd}_", "punct": r"\p{P}\p{S}\p{No}"}
    | {"space": rf"\t-\r \u2028\u2029{_UNBROKEN}", "blank": rf"\t {_UNBROKEN}"},
    ".",
    r"\Z",
)
PCRE = Dialect(_ASCII, r"[^\n]", r"(?=\n?\Z)")  # perl = TRUE
ICU = Dialect(  # stringr
    _LETTERS
    | {"digit": r"\p{Nd}", "alnum": r"\p{Alphabetic}\p{Nd}", "punct": r"\p{P}", "blank": r"\t\p{Zs}"}
    | {"space": r"\p{White_Space}", "word": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d"},
    f"[^{_LINE_ENDS}]",
    rf"(?=(?:\r\n|[{_LINE_ENDS}])?\Z)",
)

_SHORTHANDS = {"d": "digit", "s": "space", "w": "word"}
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}
_PROPERTY = r"\\p\{(?:L[ul]?|Nd?|[MPSZ]|Han|Latin|Greek|Cyrillic)\}"
_TOKEN = re.compile(
    rf"""(?P<repeat>(?:[*+?]|\{{\d{{1,4}}(?:,\d{{0,4}})?\}})\??)
    |(?P<open>\((?:\?(?::|<?[=!]))?)
    |(?P<set>\[\^?\]?(?:\[:\w+:\]|ESCAPE[^\]])*+\])
    |(?P<escape>{_PROPERTY}|\\.)
    |(?P<sharp>[sS]{{2}}(?![*+?{{])|[ßẞ])
    |(?P<plain>.)""",
    re.S | re.X,
)
_TOKENS = {escapes: re.compile(_TOKEN.pattern.replace("ESCAPE", r"\\.|" * escapes), _TOKEN.flags) for escapes in (0, 1)}


def _refuse(part: str, hint: str = "Escape it as \\\\x if it is meant literally, or use fixed text.") -> CrudError:
    return CrudError(f"{part!r} is not supported at that place in a pattern. {hint}")


@functools.cache
def _cases() -> dict[str, str]:
    """Each letter that has other cases, with all of them."""
    groups: defaultdict[str, str] = defaultdict(str)
    for letter in map(chr, range(0x1F000)):
        groups[next(key for key in (letter.casefold(), letter.lower(), letter) if len(key) == 1)] += letter
    return {letter: group for group in groups.values() if len(group) > 1 for letter in group}


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\U{ord(c):08x}" for c in text)


def literally(text: str, ignore_case: bool) -> str:
    return "".join(f"[{_escaped(_cases().get(c, c))}]" if ignore_case else _escaped(c) for c in text)


class Rewriter:
    """Reads one pattern. Afterwards `text` is the result, and the flags say what it holds."""

    def __init__(self, source: str, dialect: Dialect, ignore_case: bool) -> None:
        if len(source) > LONGEST_PATTERN:
            raise CrudError(f"A pattern has at most {LONGEST_PATTERN:,} characters.")
        self.dialect, self.ignore_case = dialect, ignore_case
        self.has_choices = False  # then POSIX's longest match can differ from Perl's first
        self.looks_around = False
        self._sizes = [0]  # of each open group
        self._last_size = 0  # of what a repeat would apply to
        self._last_atom = ""
        self._negated_classes: set[str] = set()
        self.text = ""
        for token in _TOKENS[dialect is not TRE].finditer(source):
            self._last_atom = getattr(self, f"_{token.lastgroup}")(token[0])
            self.text += self._last_atom
            if re.match(r"\\[DSW]|\[\^.*\[:", token[0]):
                self._negated_classes.add(self._last_atom)
            if sum(self._sizes) > LARGEST_PATTERN or len(self._sizes) > DEEPEST_PATTERN:
                raise CrudError("The pattern repeats or nests too much. Simplify it.")
        if len(self._sizes) > 1:
            raise _refuse("(", "It is not closed. Write \\\\( for the character itself.")

    def _atom(self, text: str, size: int = 1) -> str:
        self._sizes[-1] += size
        self._last_size = size
        return text

    def _repeat(self, token: str) -> str:
        counts = [int(count) for count in re.findall(r"\d+", token)] or [1]
        if not self._last_size or max(counts) > MOST_REPEATS or counts != sorted(counts):
            raise _refuse(token, f"A repeat follows what it repeats, as in .*, up to {MOST_REPEATS} times.")
        repeated = self.text if self.text.endswith(")") else self._last_atom
        if self.dialect is TRE and token[0] == "{" and any(negated in repeated for negated in self._negated_classes):
            raise _refuse(token, "Base R miscounts repeats of a negated class such as \\\\W. Add perl = TRUE.")
        self.has_choices |= self.text.endswith(")") or (len(token) > 1 and token.endswith("?"))
        self._sizes[-1] += self._last_size * max(*counts, 1)
        return self._atom(token, 0)

    def _open(self, token: str) -> str:
        if token[-1] in "=!":
            if self.dialect is TRE:
                raise _refuse(token, "Add perl = TRUE.")
            self.looks_around = True
        self._sizes.append(0)
        return self._atom(token, 0)

    def _plain(self, token: str) -> str:
        if token == ")" and len(self._sizes) > 1:
            return self._atom(token, self._sizes.pop() + 1)
        if token in ")[{}\\":
            raise _refuse(token)
        if token in "^$|":
            self.has_choices |= token == "|"
            return self._atom({"^": r"\A", "$": self.dialect.end, "|": "|"}[token], 0)
        return self._atom(self.dialect.dot if token == "." else literally(token, self.ignore_case))

    def _sharp(self, token: str) -> str:
        if self.dialect is ICU and self.ignore_case:
            return self._atom(f"(?:{literally('ss', True)}|{literally('ß', True)})")
        return self._atom(literally(token, self.ignore_case))

    def _escape(self, token: str) -> str:
        code = token[1]
        if code in "bB<>" and (code == "b" or (self.dialect is TRE) == (code != "B")):
            self.looks_around = True
            self._sizes[-1] += 200  # each one carries several copies of a large class
            return self._atom(self._boundary(code), 0)
        if code.lower() in _SHORTHANDS:
            return self._atom(f"[{'^' * code.isupper()}{self._member(token.lower())}]")
        if code in "123456789" and not self.ignore_case and not self.looks_around:
            self.has_choices = True
            return self._atom(f"(?:{token})")
        return self._atom(f"[{self._member(token)}]")

    def _boundary(self, code: str) -> str:
        word = f"[{self.dialect.classes['word']}]"
        start, end = f"(?<!{word})(?={word})", f"(?<={word})(?!{word})"
        if code == "B":
            return f"(?!{start}|{end})"
        edges = r"\A|\Z|" if self.dialect is TRE else ""  # TRE finds a boundary at both ends of any text
        return {"<": start, ">": end, "b": f"(?:{edges}{start}|{end})"}[code]

    def _set(self, token: str) -> str:
        if re.fullmatch(r"\[:\w+:\]", token):
            if self.dialect is not ICU:
                raise _refuse(token, f"Write [{token}].")
            return self._atom(f"[{self._member(token)}]")
        negated = token[1] == "^"
        body = token[1 + negated : -1]
        if self.dialect is TRE and re.search(r"\\\w", body):
            raise _refuse(token, "In base R a backslash in brackets is itself. Use [[:alnum:]] or perl = TRUE.")
        if not body or (self.dialect is ICU and re.search(r"&&|--|^\]|^:", body)):
            raise _refuse(token)
        one = r"\[:\w+:\]|" + (f"{_PROPERTY}|\\\\.|" if self.dialect is not TRE else "") + "."
        members = re.findall(f"({one})(?:-({one}))?", body, re.S)
        return self._atom(f"[{'^' * negated}{''.join(self._range(*member) for member in members)}]")

    def _range(self, first: str, last: str) -> str:
        if not last:
            return self._member(first)
        low, high = self._character(first), self._character(last)
        if low > high:
            raise _refuse(f"{first}-{last}", "A range goes upwards.")
        others = (group for letter, group in _cases().items() if low <= letter <= high) if self.ignore_case else ()
        return f"{_escaped(low)}-{_escaped(high)}{_escaped(''.join(dict.fromkeys(''.join(others))))}"

    def _member(self, token: str) -> str:
        name = token[2:-2] if token.startswith("[:") else _SHORTHANDS.get(token[1:], "") if token[0] == "\\" else ""
        if self.ignore_case and (name in ("upper", "lower") or token in (r"\p{Lu}", r"\p{Ll}")):
            raise _refuse(token, "It contradicts ignoring case.")
        if name in self.dialect.classes or (token.startswith(r"\p{") and self.dialect is not TRE):
            self._sizes[-1] += 50
            # The C library counts digits other than 0-9 as letters.
            other_digits = _ranges(r"[^\P{Nd}0-9]") if self.dialect is TRE and name == "alpha" else ""
            return self.dialect.classes.get(name, token) + other_digits
        character = self._character(token)
        return _escaped(_cases().get(character, character) if self.ignore_case else character)

    def _character(self, token: str) -> str:
        if len(token) == 1 and not (token == "[" and self.dialect is ICU):
            return token
        if len(token) != 2 or (token[1].isalnum() and token[1] not in _CONTROLS):
            raise _refuse(token)
        return _CONTROLS.get(token[1], token[1])


@functools.cache
def _ranges(unicode_property: str) -> str:
    every_character = "".join(map(chr, range(1, 0x32400)))
    runs = regex.findall(unicode_property + "+", every_character)
    return "".join(f"{_escaped(run[0])}-{_escaped(run[-1])}" for run in runs)


def for_postgres(pattern: str) -> str:
    """PostgreSQL has no Unicode properties, so they become lists of ranges."""
    return re.sub(r"\\p\{\w+\}", lambda found: _ranges(found[0]), pattern.removeprefix("(?p)"))

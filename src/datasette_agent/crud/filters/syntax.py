"""The part of R's grammar that filters use. Operators become calls, as they are in R."""

import functools
import re
from dataclasses import dataclass
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ..errors import CrudError

LONGEST_FILTER = 10_000
DEEPEST_FILTER = 32

_GRAMMAR = r"""
start: [arguments]
arguments: argument ("," argument)* ","?
argument: [(NAME | QUOTED_NAME) "="] formula
?formula: either | either TILDE either -> infix | TILDE either -> prefix
?either: both | both (_OR both)+ -> any_of
?both: negation | negation (_AND negation)+ -> all_of
?negation: comparison | negated
negated: NOT negation
?comparison: sum | sum COMPARE (sum | negated) -> infix
?sum: product | sum (PLUS | MINUS) product -> infix
?product: special | product TIMES special -> infix
?special: range | special SPECIAL range -> infix
?range: signed | range COLON signed -> infix
?signed: power | (PLUS | MINUS) signed -> prefix
?power: atom | atom POWER signed -> infix
?atom: NUMBER -> number
    | string
    | name
    | _DATA "$" name -> column
    | _DATA "[[" string "]]" -> column
    | [NAME "::"] NAME "(" [arguments] ")" -> call
    | "(" formula ")" -> group
name: NAME | QUOTED_NAME
string: STRING | RAW_STRING

_DATA.2: /\.data(?![\w.])/
_OR: /\|\|?/
_AND: /&&?/
ASSIGN.4: /<<?-|->/
COMPARE.3: /[=!<>]=|[<>]/
NOT: "!"
TILDE: "~"
PLUS: "+"
MINUS: "-"
POWER.2: "^" | "**"
TIMES: "*" | "/"
SPECIAL: /%[^%\n]*%/
COLON: /:(?!:)/
NUMBER.2: /(0[xX][0-9a-fA-F]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?)L?/
NAME: /([^\W\d_]|\.)[\w.]*/
QUOTED_NAME: /`([^`\\]|\\.)+`/s
RAW_STRING.3: /[rR]("\(.*?\)"|'\(.*?\)'|"\[.*?\]"|'\[.*?\]'|"\{.*?\}"|'\{.*?\}')/s
STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/s
%ignore /\s+|#[^\n]*/
// Never parsed. Naming it keeps the lexer from reading x<-5 as a comparison.
%extend start: ASSIGN ASSIGN
"""

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[uU]\{[0-9a-fA-F]{1,8}\}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|.)", re.S)
_ESCAPED = dict(zip("ntrabfv\\'\"` \n", "\n\t\r\a\b\f\v\\'\"` \n", strict=True))
_HINTS = {
    r"<<?-": "R reads <- as an assignment. To compare with a negative number, write x < -5.",
    r"->|=": "To compare, write ==.",
    r"(?i)and\b": "Write & for AND.",
    r"(?i)or\b": "Write | for OR.",
    r"(?i)is\b": "Write is.na(x) or !is.na(x).",
    r"(?i)(not|in)\b": "Write x %in% c(1, 2), and ! for NOT.",
    r"(?i)i?like\b": "Write str_detect(x, 'pattern') or x %like% 'a%'.",
    r"(?i)between\b": "Write between(x, 1, 5).",
    r"(?i)(asc|desc)\b": "Write an order as desc(x), y.",
    r"[<>]|[=!]=": "Comparisons do not chain: write between(x, 1, 5) or x > 1 & x < 5. Not-equal is !=.",
    r"['\"`]": "A quote is not closed, or an operator is missing.",
    r"[\w.]": "Join conditions with & or |, and put a name with spaces in `backticks`.",
    r";": "Join conditions with & or |.",
    r"\)|$": "Check that the parentheses match and that nothing is missing.",
}


@dataclass(frozen=True)
class Number:
    text: str


@dataclass(frozen=True)
class String:
    text: str


@dataclass(frozen=True)
class Name:
    text: str
    only_column: bool = False


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Argument, ...]
    depth: int


Node = Number | String | Name | Call
Argument = tuple[str | None, Node]


def call(function: str, *arguments: Argument) -> Call:
    depth = 1 + max((node.depth for _, node in arguments if isinstance(node, Call)), default=0)
    if depth > DEEPEST_FILTER:
        raise CrudError(f"The filter is nested more than {DEEPEST_FILTER} deep. Simplify it.")
    return Call(function, arguments, depth)


def operator(symbol: str, *operands: Node) -> Call:
    return call(str(symbol), *((None, operand) for operand in operands))


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code in _ESCAPED:
        return _ESCAPED[code]
    point = int(code[1:].strip("{}") or "0", 16)
    if not 0 < point < (0x80 if code[0] == "x" else 0x110000) or 0xD800 <= point < 0xE000:
        raise CrudError(f"\\{code} is not an escape in an R string. In a pattern, double the backslash: '\\\\d'.")
    return chr(point)


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    def start(self, arguments: Any, assignment: Token | None = None) -> Any:
        if assignment:
            raise CrudError("A filter cannot assign.")
        return arguments or ()

    def arguments(self, *arguments: Argument) -> tuple[Argument, ...]:
        return arguments

    def argument(self, name: Token | None, node: Node) -> Argument:
        return name and name.strip("`"), node

    def infix(self, left: Node, symbol: Token, right: Node) -> Call:
        return operator("^" if symbol == "**" else symbol, left, right)

    def prefix(self, symbol: Token, operand: Node) -> Call:
        return operator(symbol, operand)

    negated = prefix

    def any_of(self, *operands: Node) -> Call:
        return operator("|", *operands)

    def all_of(self, *operands: Node) -> Call:
        return operator("&", *operands)

    def group(self, node: Node) -> Node:
        return node

    def number(self, token: Token) -> Number:
        return Number(str(token))

    def string(self, token: Token) -> String:
        return String(token[3:-2] if token.type == "RAW_STRING" else _ESCAPE.sub(_unescape, token[1:-1]))

    def name(self, token: Token) -> Name:
        return Name(str(token)) if token.type == "NAME" else Name(self.string(token).text, only_column=True)

    def column(self, name: Name | String) -> Name:
        return Name(name.text, only_column=True)

    def call(self, package: Token | None, name: Token, arguments: tuple[Argument, ...] | None) -> Call:
        known = package in (None, "base", "stats", "dplyr", "tidyr", "stringr", "lubridate")
        return call(str(name) if known else f"{package}::{name}", *(arguments or ()))


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Build())


def parse(text: str) -> tuple[Argument, ...]:
    """What stands between the parentheses of `filter(...)`."""
    if len(text) > LONGEST_FILTER:
        raise CrudError(f"The filter is longer than {LONGEST_FILTER:,} characters. Split it into several calls.")
    if re.search("[\0\ud800-\udfff]", text):
        raise CrudError("The filter holds a character that is not text.")
    try:
        arguments: Any = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = "" if ended else text[error.pos_in_stream :]
        hint = next((hint for start, hint in _HINTS.items() if re.match(start, rest)), "Use dplyr's syntax.")
        raise CrudError(f"Syntax error at {repr(rest[:20]) if rest else 'the end'}. {hint}") from None
    return tuple(arguments)

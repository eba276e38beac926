"""The one table of functions and operators, and R's way of matching arguments to them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...common import did_you_mean
from ..errors import CrudError
from .syntax import Argument, Node, parse

REST, NAMED_ONLY = "...", "*"

_BY_POSITION = "A table's rows have no order. Filter on a column, or use the order and offset of db_read."
_WHOLE_COLUMN = "In R it gives one answer for all rows."
_REFUSED = {
    "is.null": f"{_WHOLE_COLUMN} Use is.na(x).",
    "isTRUE isFALSE": f"{_WHOLE_COLUMN} Write the condition itself, or coalesce(condition, FALSE).",
    "identical all.equal": f"{_WHOLE_COLUMN} Use == or near().",
    "any all": f"{_WHOLE_COLUMN} Join conditions with | or &.",
    "length": f"{_WHOLE_COLUMN} Use nchar(x) for the length of text, or n() for the number of rows.",
    "is.numeric is.character": f"{_WHOLE_COLUMN} To find text that is a number, use !is.na(as.numeric(x)).",
    "is.nan": "Databases do not tell NaN from NA. Use is.na(x).",
    "row_number lag lead first last nth cumsum duplicated rank min_rank dense_rank ntile": _BY_POSITION,
    "filter arrange select mutate slice desc %>%": "Give only the condition, such as age > 30.",
    "sql dbplyr::sql": "A filter cannot hold SQL.",
    "~": "A formula belongs in case_when(), case_match(), if_any() or if_all().",
}


@dataclass(frozen=True)
class Function:
    """`build` takes one argument for each parameter, in order: a list for `...`, and None for NULL."""

    name: str
    signature: str
    parameters: dict[str, str | None]  # with each default, as R code
    build: Callable[..., Any]
    special: frozenset[str]  # parameters that take more than one value: vectors, patterns, periods, formulas

    def match(self, arguments: Sequence[Argument]) -> dict[str, Node | list[Node]]:
        matched: dict[str, Node | list[Node]] = {}
        for name, node in arguments:
            if name in matched or name in (REST, NAMED_ONLY) or (name and name not in self.parameters):
                raise self._misused(f"The argument {name} is unknown or repeated")
            if name:
                matched[name] = node
        unnamed = [node for name, node in arguments if not name]
        for name, default in self.parameters.items():
            if name == REST:
                matched[name], unnamed = list(unnamed), []
            elif name == NAMED_ONLY and unnamed:
                break
            elif name in matched or name == NAMED_ONLY:
                continue
            elif unnamed:
                matched[name] = unnamed.pop(0)
            elif default is None:
                raise self._misused(f"The argument {name} is missing")
            else:
                matched[name] = parse(default)[0][1]
        if unnamed:
            across = " To compare columns within a row, use pmin() or pmax()." * (self.name in ("min", "max"))
            raise self._misused("There are too many unnamed arguments", across)
        return {name: matched[name] for name in self.parameters if name != NAMED_ONLY}

    def _misused(self, problem: str, hint: str = "") -> CrudError:
        return CrudError(f"{problem} in {self.signature}.{hint}")


FUNCTIONS: dict[str, Function] = {}


def function[Build: Callable[..., Any]](*signatures: str, special: str = "") -> Callable[[Build], Build]:
    """Enter a function under each of its R signatures. Arguments after `*` must be named."""

    def enter(build: Build) -> Build:
        for signature in signatures:
            name, _, listed = signature[:-1].partition("(")
            parameters = {key: default or None for key, default in re.findall(r"([^ ,]+)(?: = ([^,]+))?", listed)}
            FUNCTIONS[name] = Function(
                name, signature.replace("*, ", ""), parameters, build, frozenset(special.split())
            )
        return build

    return enter


def named_functions() -> list[str]:
    return [name for name in FUNCTIONS if name[0].isalpha()]


def look_up(name: str) -> Function:
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    for names, hint in _REFUSED.items():
        if name in names.split():
            raise CrudError(f"{name} is refused. {hint}")
    known = named_functions()
    raise CrudError(f"Unknown function {name}.{did_you_mean(name, known)} Supported: {', '.join(sorted(known))}.")

"""Refusals, and database errors put into words for a model."""

_CAUSES = {
    # Python's sqlite3 drops the message of an exception that is raised inside a SQL function.
    "user-defined function raised exception": (
        "The filter met a value that it cannot handle: text that is not a date written as YYYY-MM-DD (with an "
        "optional HH:MM:SS), a date out of range, or text on which a pattern backtracks for too long."
    ),
    "interrupted": "The statement ran past its time limit and was stopped. Use a simpler filter.",
    "parser stack overflow": "The filter is nested too deeply for this database. Simplify it.",
    "Expression tree is too large": "The filter has too many terms for this database. Use %in% for a list.",
}


class CrudError(Exception):
    """A refusal whose message tells the model what to do instead."""


def explain(error: BaseException) -> str:
    """The first line of a driver's error. The rest can quote columns that were not exposed."""
    message = str(error).partition("\n")[0]
    return next((cause for sign, cause in _CAUSES.items() if message.startswith(sign)), message[:500])

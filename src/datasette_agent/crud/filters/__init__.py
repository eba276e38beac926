"""dplyr's filter language, translated to SQLAlchemy expressions."""

# Importing these fills the table of functions.
from . import aggregates, comparison, conditions, dates, matching, numbers, text, vectors  # noqa: F401
from .functions import FUNCTIONS
from .translate import Condition, find_column, ordering, translate

__all__ = ["FUNCTIONS", "Condition", "find_column", "ordering", "translate"]

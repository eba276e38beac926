"""What a run came to."""

from dataclasses import asdict, dataclass

from ...common import Json
from ...runtime.usage import Usage
from .grading import Grade


@dataclass(frozen=True)
class Scores:
    model: str
    total: int
    grades: list[Grade]  # fewer than `total` if the run was cut short
    resumed: int
    seconds: float

    def count(self, status: str) -> int:
        return sum(grade.status == status for grade in self.grades)

    @property
    def accuracy(self) -> float:
        return self.count("passed") / self.total

    @property
    def unasked(self) -> int:
        return self.total - len(self.grades)

    @property
    def usage(self) -> Usage:
        return sum((grade.attempt.usage for grade in self.grades), Usage())

    def as_json(self) -> Json:
        return {
            "model": self.model,
            "passed": self.count("passed"),
            "total": self.total,
            "accuracy": self.accuracy,
            "missed": self.count("missed"),
            "errors": self.count("error"),
            "unasked": self.unasked,
            "resumed": self.resumed,
            "usage": _usage(self.usage),
            "seconds": round(self.seconds, 2),
            "results": [_result(grade) for grade in self.grades],
        }


def _usage(usage: Usage) -> Json:
    return {"model_calls": usage.calls, **{k: getattr(usage, k) for k in ("input", "cached", "output", "cost")}}


def _result(grade: Grade) -> Json:
    question, attempt, query = grade.question, grade.attempt, grade.attempt.last_query
    return {
        "line": question.line,
        "question": question.text,
        "passed": grade.status == "passed",
        "status": grade.status,
        "reason": grade.reason,
        "expected": {"sql": question.sql} | (asdict(grade.right) if grade.right else {}),
        "actual": query and {"sql": query.arguments.get("sql")} | (asdict(grade.given) if grade.given else {}),
        "outcome": attempt.outcome,
        "answer": attempt.answer,
        "tool_calls": [asdict(step) for step in attempt.steps],
        "usage": _usage(attempt.usage),
        "seconds": round(attempt.seconds, 2),
    }

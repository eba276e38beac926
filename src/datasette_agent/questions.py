"""What `ToolContext.ask_user` raises."""

from llm import PauseChain

from .common import Json


class QuestionPending(PauseChain):
    """The turn waits for the user. Let this pass through your tool, which is run again with the answer."""

    def __init__(self, question: Json, memo: object = None) -> None:
        super().__init__(question["prompt"])
        self.question = question
        self.memo = memo


class QuestionsNotSupported(Exception):
    """There is nobody to ask."""

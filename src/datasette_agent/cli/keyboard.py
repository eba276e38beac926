"""Messages and answers, from a terminal with line editing or from a pipe."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from ..common import Json
from .screen import Screen

_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False, "": False}


class Keyboard:
    def __init__(self, screen: Screen) -> None:
        self.is_interactive = sys.stdin.isatty() and screen.is_terminal
        self._screen = screen
        self._editor: Any = None

    async def message(self) -> str | None:
        """None at the end of the input."""
        while True:
            with suppress(_Interrupted):  # Ctrl-C clears the line, as in a shell
                return await self._line("> ")

    async def aside(self, show: Callable[[], None]) -> None:
        """Print above a prompt that is waiting, and keep what has been typed."""
        if not self._editor:
            return show()
        from prompt_toolkit.application import run_in_terminal

        return await run_in_terminal(show)

    async def answer(self, question: Json) -> bool | str | None:
        options, kind = question["options"] or [], question["question_type"]
        detail = question["text"] or "\n".join(
            Markup(line).striptags() for line in (question["html"] or "").splitlines()
        )
        self._screen.question(question["prompt"], detail, options)
        accepted = {str(number): option for number, option in enumerate(options, 1)}
        accepted |= {str(option).casefold(): option for option in options}
        while True:
            try:
                line = await self._line(
                    {"boolean": "Yes or no? [y/N] ", "choice": "Choice: ", "text": "Answer: "}[kind]
                )
            except _Interrupted:
                raise asyncio.CancelledError from None
            if line is None or kind == "text" or line in options:
                return line
            answer: bool | str | None = (accepted or _YES_OR_NO).get(line.strip().casefold())
            if answer is not None:
                return answer

    async def _line(self, prompt: str) -> str | None:
        if not self.is_interactive:
            if sys.stdin.isatty():
                print(prompt, end="", file=sys.stderr, flush=True)
            line: Future[str] = Future()
            line.set_running_or_notify_cancel()
            # A daemon, since a read that is still waiting must not keep the process alive.
            threading.Thread(target=lambda: line.set_result(sys.stdin.readline()), daemon=True).start()
            return text.rstrip("\r\n") if (text := await asyncio.wrap_future(line)) else None
        from prompt_toolkit import PromptSession  # slow to import, and scripts do not need it

        self._editor = self._editor or PromptSession(interrupt_exception=_Interrupted)
        try:
            return str(await self._editor.prompt_async(prompt, handle_sigint=False))
        except EOFError:
            return None


class _Interrupted(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would end the event loop."""

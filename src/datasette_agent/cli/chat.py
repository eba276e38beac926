"""`datasette agent chat`: the same loop as the page's, with a terminal that listens and answers."""

import asyncio
import json
import logging
import signal
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click

from ..builtin.charts.blocks import draw_blocks
from ..builtin.commands import command_in
from ..builtin.documents.library import library_of
from ..builtin.documents.tool import DOCUMENT
from ..builtin.services import agent_of
from ..builtin.steps import summarize
from ..common import Json
from ..data.catalog import catalog_of
from ..data.errors import DataError
from ..edit import NotFound
from ..runtime import requests
from ..runtime.conversation import Conversation, Update
from ..runtime.events import Caller, CallFinished, Entry, Replied
from ..runtime.log import owner_of
from ..runtime.refused import Refused
from .keyboard import Keyboard
from .model_choice import ModelChoice, missing_plugin_hint
from .report import Report
from .screen import Screen
from .site import build_site, running

INTERRUPTED = 130
NOTICE_SECONDS = 0.3
HELP = "/sql runs your own SQL, /undo takes back a change, Ctrl-C stops a turn, an empty line exits."


def run(datasette_serve: click.Command, options: Json) -> None:
    choice = ModelChoice.take_from(options)
    prompt, root, yes, unsafe, resume, as_json = map(
        options.pop, ("prompt", "root", "yes", "unsafe", "resume", "as_json")
    )
    if as_json and prompt is None:
        raise click.ClickException("--json needs -p, the message to send.")
    files = tuple(name for name in options["files"] if name != ":memory:")
    datasette = build_site(datasette_serve, options | {"files": files, "memory": files != options["files"]})
    datasette.root_enabled = root or unsafe
    actor = {"id": "root" if root or unsafe else "cli"}
    choice.start_server(datasette)
    logging.getLogger("datasette_agent").setLevel(logging.ERROR)  # a tool's error is shown as its result

    async def chat() -> int:
        async with running(datasette):
            catalog = asyncio.create_task(catalog_of(datasette).keep_up())
            try:
                # Finding a model imports llm's plugins, which is half of a short run.
                is_command = prompt and await command_in(datasette, actor, prompt)
                model = None if is_command else await choice.settle(datasette, actor)
                caller = Caller(actor, model, auto_approve=yes or unsafe, has_browser=False)
                session = _Session(
                    datasette, await _conversation(datasette, actor["id"], resume), caller, Screen(as_json)
                )
                return await (session.converse() if prompt is None else session.once(prompt, as_json))
            except (Refused, DataError) as refused:
                raise click.ClickException(str(refused)) from None
            finally:
                catalog.cancel()

    raise SystemExit(asyncio.run(chat()))


async def _conversation(datasette: Any, actor_id: str, resume: bool) -> Conversation:
    agent, owner = agent_of(datasette), owner_of(actor_id)
    if not resume:
        return await agent.open(await agent.log.create(owner))
    if not (latest := await agent.log.records(owner, 1)):
        raise click.ClickException("There is no earlier conversation about this database to continue.")
    return await agent.open(latest[0])


class _Session:
    def __init__(self, datasette: Any, conversation: Conversation, caller: Caller, screen: Screen) -> None:
        self._datasette, self._agent = datasette, agent_of(datasette)
        self._conversation, self._caller, self._screen = conversation, caller, screen
        self._keyboard = Keyboard(screen)

    async def once(self, message: str, as_json: bool) -> int:
        report = await self._turn(await self._send(message))
        if as_json:
            click.echo(json.dumps(report.as_json(self._conversation.id)))
        if report.problem:
            raise click.ClickException(report.problem + self._advice(report))
        return INTERRUPTED if report.outcome == "stopped" else 0

    async def converse(self) -> int:
        screen, state, failed = self._screen, self._conversation.state, False
        if self._keyboard.is_interactive:
            model = f"Model: {self._caller.model}." if self._caller.model else f"No model.{missing_plugin_hint()}"
            screen.hint(f"{model} {HELP}")
        if state.turns:
            await self._fetch_extras(entries := await self._agent.log.latest(self._conversation.id, 1))
            screen.recap(entries)
        if state.turn:
            await self._agent.act(self._conversation, lambda _: [])  # take it over, if its process has died
            await self._turn(state.head + 1)
        while (message := await self._next_message()) not in ("", "/exit", "/quit"):
            if message == "/help":
                screen.hint(HELP)
                continue
            try:
                is_retry = message in ("/retry", "/continue")
                seq = await (self._agent.retry(self._conversation, self._caller) if is_retry else self._send(message))
                report = await self._turn(seq)
                retry = " Type /retry to go on." * (report.outcome != "answered")
                problem = report.problem and report.problem + self._advice(report) + retry
            except (Refused, DataError) as refused:
                problem = str(refused)
            if problem:
                screen.error(problem)
            failed |= bool(problem)
        return int(failed and not self._keyboard.is_interactive)

    def _advice(self, report: Report) -> str:
        if "Permission denied" in (report.problem or "") and not self._datasette.root_enabled:
            return " (--root gives every permission)"
        return " (--yes answers for you)" * ("Nobody is here" in (report.problem or ""))

    async def _next_message(self) -> str:
        """A background run that ends meanwhile is shown above the prompt."""

        async def show_notices() -> None:
            while True:
                await self._conversation.poll()
                for notice in self._conversation.state.notices:
                    if notice.run not in self._screen.noticed:
                        await self._keyboard.aside(partial(self._screen.notice, notice))
                await asyncio.sleep(NOTICE_SECONDS)

        showing = asyncio.create_task(show_notices())
        try:
            return (await self._keyboard.message() or "").strip()
        finally:
            showing.cancel()

    async def _send(self, message: str) -> int:
        command = await command_in(self._datasette, self._caller.actor, message)
        return await self._agent.send(self._conversation, message, self._caller, command)

    async def _turn(self, seq: int) -> Report:
        """Show a turn from the event `seq` to its end, asking its questions. Ctrl-C stops it."""
        report, loop, conversation = Report(seq - 1), asyncio.get_running_loop(), self._conversation
        updates = conversation.follow_turn(seq)
        while True:
            watching = asyncio.create_task(self._watch(updates, report))
            before = signal.signal(signal.SIGINT, lambda *_, task=watching: loop.call_soon_threadsafe(task.cancel))
            await asyncio.wait([watching])
            signal.signal(signal.SIGINT, before)
            if watching.cancelled():
                await self._agent.stop(conversation, self._caller)
            elif not watching.result():
                return report
            if report.outcome:
                return report
            updates = conversation.follow(report.head)

    async def _watch(self, updates: AsyncGenerator[list[Update]], report: Report) -> bool:
        """Returns whether the turn was waiting, and now goes on."""
        with self._screen.showing_turn() as show:
            async with aclosing(updates):
                async for batch in updates:
                    await self._fetch_extras(batch)
                    report.add(batch)
                    show(batch)
        if report.outcome or not (pending := self._conversation.state.pending):
            return False
        await self._settle(pending[0].asked.kind, pending[0].asked.request)
        return True

    async def _fetch_extras(self, updates: Sequence[Update]) -> None:
        """What the page would load for itself: the rows of chart blocks, and the text of documents."""
        for event in (update.event for update in updates if isinstance(update, Entry)):
            if isinstance(event, Replied):
                self._screen.charts |= await draw_blocks(self._datasette, self._caller.actor, event.text().strip())
            if isinstance(event, CallFinished) and event.name == DOCUMENT.name:
                about = summarize(event.name, event.output).result.get("_document")
                with suppress(NotFound):  # deleted since
                    if about:
                        text = await library_of(self._datasette).texts.read(about["id"])
                        self._screen.documents[about["id"]] = text.content

    async def _settle(self, kind: str, request: Json) -> None:
        if kind == "task":  # left by a browser
            await requests.finish_task(self._agent, self._conversation, request["id"], None, self._caller)
            return
        answer = await self._keyboard.answer(request)
        caller = replace(self._caller, can_answer=answer is not None)
        await requests.answer(self._agent, self._conversation, request["id"], answer, caller)

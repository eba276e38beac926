"""The `datasette agent` commands. Only their options are here, so that `datasette --help` stays quick."""

import atexit
import copy
import gc
import textwrap
from collections.abc import Callable
from typing import Any

import click

DEFAULT_LOCAL_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
SITE_OPTIONS = {"config", "settings", "metadata", "plugins_dir", "immutable", "internal", "sqlite_extensions"}
HOW_TO_READ = "datasette_agent.how_to_read"


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("-m", "--model", help="A model that `llm models` lists, or one at --model-url"),
        click.option("--model-url", metavar="URL", help="An OpenAI-compatible server: Ollama, llama.cpp, vLLM"),
        click.option("--model-key", envvar="DATASETTE_AGENT_MODEL_KEY", help="The API key for --model-url, if any"),
        click.option(
            "--local",
            is_flag=False,
            flag_value=DEFAULT_LOCAL_MODEL,
            metavar="[GGUF]",
            help=f"Run a GGUF file or Hugging Face model in this process (default: {DEFAULT_LOCAL_MODEL})",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _file_options() -> list[click.Parameter]:
    """They go by way of the context, so that a command's own options stay those that Datasette takes."""

    def remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
        context.meta.setdefault(HOW_TO_READ, {})[option.name] = value

    return [
        click.Option([name], type=kind, help=text, expose_value=False, callback=remember)
        for name, kind, text in (
            ("--dates", click.Choice(["dmy", "mdy", "ymd", "text"]), "How to read 03/04/2026 if a file does not tell"),
            ("--decimal", click.Choice(["point", "comma", "text"]), "How to read 1,234 if a file does not tell"),
            ("--encoding", click.STRING, "The encoding of CSV and JSON files (default: detected)"),
        )
    ]


def _borrowed(option: click.Parameter) -> click.Parameter:
    """One of Datasette's own options. Here -m is the model, as in llm."""
    borrowed = copy.copy(option)
    borrowed.opts = [name for name in option.opts if name != "-m"]
    return borrowed


def add_commands(cli: click.Group) -> None:
    datasette_serve = cli.commands["serve"]
    site_options = [_borrowed(option) for option in datasette_serve.params if option.name in SITE_OPTIONS]
    site_options += _file_options()

    @cli.group()
    def agent() -> None:
        """Ask questions about your databases in plain words"""
        from ..internals.datasette import plain_tracebacks

        plain_tracebacks()
        # A fifth of a short command went on looking for garbage among the imports, and again on the way out.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)

    @agent.command()
    @model_options
    @click.option("-o", "--open/--no-open", "open_browser", default=True, help="Open the chat in a browser (default)")
    def serve(**options: Any) -> None:
        """Serve FILES (SQLite, CSV, JSON or Excel), or a sample database, with the chat ready to use"""
        from .serve import run
        from .site import with_data_files

        run(datasette_serve, with_data_files(options) if options["get"] else options)  # --get builds no site of ours

    serve.params += _file_options()
    serve.params += [_borrowed(option) for option in datasette_serve.params if option.name != "open_browser"]

    @agent.command()
    @click.argument("files", nargs=-1)
    @click.option("-p", "--prompt", help="Send this one message, then exit")
    @model_options
    @click.option("--root", is_flag=True, help="Act as the root user, who has every permission")
    @click.option("--yes", is_flag=True, help="Answer yes to every yes/no question")
    @click.option("--unsafe", is_flag=True, help="The same as --root --yes")
    @click.option("--continue", "resume", is_flag=True, help="Go on with the latest conversation")
    @click.option("--json", "as_json", is_flag=True, help="With -p: print the turn as one JSON object")
    def chat(**options: Any) -> None:
        """Chat about FILES (SQLite, CSV, JSON or Excel) in the terminal"""
        from .chat import run

        run(datasette_serve, options)

    @agent.command()
    @click.option("--json", "as_json", is_flag=True, help="Print JSON, with each tool's input schema")
    def tools(as_json: bool, **options: Any) -> None:
        """List the tools that the agent has"""
        import asyncio
        import json

        from ..tools import get_agent_tools_by_plugin
        from .site import build_site, running

        async def collect() -> Any:
            async with running(build_site(datasette_serve, options)) as datasette:
                return await get_agent_tools_by_plugin(datasette)

        by_plugin = asyncio.run(collect())
        if as_json:
            listed = [
                {"name": t.name, "description": t.description, "input_schema": t.input_schema, "plugin": plugin}
                for plugin, found in by_plugin.items()
                for t in found
            ]
            return click.echo(json.dumps(listed, indent=2))
        for plugin, found in by_plugin.items():
            click.echo(f"{plugin}:")
            for tool in found:
                click.echo(f"  {tool.name}\n{textwrap.indent(tool.description or '', '    ')}")
        return None

    from .eval_command import add_eval
    from .state_commands import add_state_commands

    add_eval(agent, datasette_serve, site_options)
    add_state_commands(agent, datasette_serve, site_options)
    chat.params += site_options
    tools.params += [option for option in site_options if option.name in ("config", "plugins_dir")]

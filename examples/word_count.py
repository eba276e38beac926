"""A tool made from a typed function. Try it: datasette agent chat --plugins-dir examples"""

from html import escape

from datasette import hookimpl

from datasette_agent.tools import AgentTool


async def count_words(text: str, shortest: int = 1) -> dict:
    """Count the words in a text that have at least `shortest` letters."""
    words = [word for word in text.split() if len(word) >= shortest]
    return {"count": len(words), "_html": f"<p>Counted: {escape(', '.join(words))}</p>"}


@hookimpl
def register_agent_tools():
    return [AgentTool.from_function(count_words, safe_to_repeat=True)]

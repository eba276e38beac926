import llm
import pytest
from datasette.app import Datasette

from datasette_agent.testing import Chat, ScriptedModel, call


def test_a_reply_need_not_be_streamed(model):
    def double(number: int):
        return number * 2

    model.will(call("double", number=4), "It is 8.")
    assert llm.get_model("scripted").chain("Double 4", tools=[double], stream=False).text() == "It is 8."
    assert model.results == [8]


def test_a_script_that_raises_fails_its_test():
    with (
        pytest.raises(ZeroDivisionError),
        ScriptedModel(lambda request: 1 / 0),
        pytest.raises(Exception, match="The script raised ZeroDivisionError"),
    ):
        llm.get_model("scripted").prompt("Hello").text()


async def test_a_chat_that_cannot_start_says_why():
    datasette = Datasette()
    with pytest.raises(AssertionError, match="needs the datasette-agent permission"):
        await Chat.start(datasette)
    await datasette.invoke_shutdown()


async def test_a_compatible_server_learns_nothing_of_an_openai_account(site, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    await site.prompt("Hello")
    assert [name for name, value in site.model.headers.items() if "private" in value] == []

"""A Datasette server in a process of its own, from any virtual environment, with a scripted model."""

import http.client
import json
import os
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path

from playwright.sync_api import sync_playwright

from datasette_agent.testing import ScriptedModel, Turn

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.postgres import postgres_server as postgres_server

OURS = Path(sys.prefix)
CHINOOK = resources.files("datasette_agent") / "demo/chinook.db"
ACTIONS = """datasette-agent datasette-agent-background datasette-agent-explore execute-write-sql
             insert-row update-row delete-row create-table alter-table drop-table store-query"""
# Compiled modules are kept, as they are for a user, even where this environment forbids it. Start-up is twice as quick.
BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(__file__).with_name("__pycache__"))}
SIGN_IN = """
from datasette import hookimpl
@hookimpl
def actor_from_request(request):
    return {"id": request.headers.get("x-actor")}
"""


def milliseconds(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def median(action, times):
    return statistics.median(milliseconds(action) for _ in range(times))


def processor_ms(pid, with_ended_children=False):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_ended_children else 13])) * 1000 / os.sysconf("SC_CLK_TCK")


def calls_then_answers(*replies):
    """A script that gives these replies after each message of the user, and then "Done."."""

    def reply(request):
        step = [message["role"] for message in reversed(request["messages"])].index("user") // 2
        return replies[step] if step < len(replies) else "Done."

    return reply


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


class Site:
    def __init__(self, venv=OURS, databases=None, config=None, environment=None):
        """`databases` maps names to SQL scripts; the default is Chinook."""
        self.venv, self.folder, self.model = venv, Path(tempfile.mkdtemp(prefix="agent-bench-")), ScriptedModel()
        self.files = [self.folder / f"{name}.db" for name in databases or ["chinook"]]
        for file in self.files:
            if databases:
                with closing(sqlite3.connect(file)) as connection:
                    connection.executescript(f"pragma synchronous = off; {databases[file.stem]}")
            else:
                shutil.copyfile(CHINOOK, file)
        model = {"model_id": "scripted", "model_name": "scripted", "api_base": self.model.url, "supports_tools": True}
        settings = self.model.config | {"permissions": {action: {"id": "*"} for action in ACTIONS.split()}}
        (self.folder / "extra-openai-models.yaml").write_text(json.dumps([model]))
        (self.folder / "config.json").write_text(json.dumps(settings | (config or {})))
        (self.folder / "sign_in.py").write_text(SIGN_IN)
        home = dict.fromkeys(["LLM_USER_PATH", "XDG_DATA_HOME"], str(self.folder))
        self.environment = os.environ | BYTECODE | home | (environment or {})

    def __enter__(self):
        self.model.__enter__()
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        self.model.__exit__()
        shutil.rmtree(self.folder)

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        options = f"-p {self.port} -c config.json --plugins-dir . --internal internal.db".split()
        with (self.folder / "log").open("a") as log:
            command = [self.venv / "bin/datasette", *self.files, *options]
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        while self.process.poll() is None:
            try:
                self.request("/-/versions.json")
                return
            except ConnectionError:
                time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def skip_leases(self):
        """After a kill, rather than wait for the dead server's leases to run out."""
        sql = "update datasette_agent_conversations set held_until = 0, due_at = due_at - 2"
        self.sql(sql, self.folder / "internal.db")

    def request(self, path, body=None, actor="ana"):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            headers = {"x-actor": actor, "content-type": "application/json"}
            connection.request(
                "GET" if body is None else "POST", path, (body is not None and json.dumps(body)) or None, headers
            )
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == 200, text
        return text

    def chat(self, actor="ana"):
        return f"/-/agent/{json.loads(self.request('/-/agent/api/conversations', {}, actor))['conversation_id']}"

    def send(self, chat, message, actor="ana"):
        return Turn.parse(self.request(f"{chat}/stream", {"message": message}, actor))

    def approve(self, chat, turn):
        return Turn.parse(self.request(f"{chat}/question/{turn.first('question')['id']}", {"answer": True}))

    def upload(self, chat, path, actor="ana"):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection, path.open("rb") as file:
            connection.request("POST", f"{chat}/upload?name={path.name}", file, {"x-actor": actor})
            return Turn.parse(connection.getresponse().read().decode()).first("done")

    def run(self, *arguments, typed=""):
        """What `datasette` prints, given these arguments."""
        command = [self.venv / "bin/datasette", *arguments]
        done = subprocess.run(
            command, input=typed, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sql(self, sql, file=None):
        with closing(sqlite3.connect(file or self.files[0], timeout=30, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    def processor_ms(self):
        return processor_ms(self.process.pid)

    def memory_mb(self, which="VmRSS"):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{which}:")[1].split()[0]) / 1024

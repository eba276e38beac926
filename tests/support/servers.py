import multiprocessing
import os
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from datasette.cli import cli

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["datasette.cli", "datasette_agent.cli.serve", "openai", "pytest"])


class Server:
    """`datasette agent serve` in a process of its own."""

    def __init__(self, arguments, log):
        self.arguments, self.log, self.port, self.process = arguments, log, "0", None

    def start(self):
        command = [sys.executable, "-m", "datasette", "agent", "serve", "--no-open", "-p", self.port, *self.arguments]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        link = next((line.strip() for line in self.process.stdout if line.startswith("http")), None)
        assert link, self.log.read_text()
        return self._found(link)

    def _found(self, link):
        self.link = link
        self.url, self.port = self.link.partition("/sign-in")[0], str(urlsplit(self.link).port)
        return self

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()


class ForkedServer(Server):
    """The same, forked from a process that has done the imports, which take most of a test's time."""

    def start(self):
        (output := self.log.with_name("server.out")).write_text("")
        arguments = ["agent", "serve", "--no-open", "-p", self.port, *self.arguments]
        self.process = FORKS.Process(target=_run, args=[arguments, dict(os.environ), output, self.log])
        self.process.start()
        while not (link := re.search(r"^http.*(?=\n)", output.read_text(), re.M)):
            self.process.join(0.02)
            assert self.process.is_alive(), self.log.read_text()
        return self._found(link[0])

    def kill(self):
        self.process.kill()
        self.process.join()


def _run(arguments, environment, output, log):
    os.environ.clear()
    os.environ.update(environment)
    for number, path in ((1, output), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), number)
    cli(arguments)


class Worker(Server):
    """`datasette agent worker` in a process of its own."""

    def start(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "datasette", "agent", "worker", *self.arguments]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        assert any(line.startswith("Working") for line in self.process.stdout), self.log.read_text()
        return self


@pytest.fixture
def serve(request, tmp_path, state_url):
    kind = ForkedServer if "browser" in request.fixturenames else Server
    servers, setting = [], ["-s", "plugins.datasette-agent.state_url", state_url] if state_url else []

    def start(*arguments):
        servers.append(kind([*arguments, *setting], tmp_path / "server.log"))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()

import subprocess
import sys
from urllib.parse import urlsplit

import pytest


class Server:
    """`datasette agent serve` in a process of its own."""

    def __init__(self, arguments, log):
        self.arguments, self.log, self.port, self.process = arguments, log, "0", None

    def start(self):
        command = [sys.executable, "-m", "datasette", "agent", "serve", "--no-open", "-p", self.port, *self.arguments]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        self.link = next((line.strip() for line in self.process.stdout if line.startswith("http")), None)
        assert self.link, self.log.read_text()
        self.url, self.port = self.link.partition("/sign-in")[0], str(urlsplit(self.link).port)
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Worker(Server):
    """`datasette agent worker` in a process of its own."""

    def start(self):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "datasette", "agent", "worker", *self.arguments]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        assert any(line.startswith("Working") for line in self.process.stdout), self.log.read_text()
        return self


@pytest.fixture
def serve(tmp_path, state_url):
    servers, setting = [], ["-s", "plugins.datasette-agent.state_url", state_url] if state_url else []

    def start(*arguments):
        servers.append(Server([*arguments, *setting], tmp_path / "server.log"))
        return servers[-1].start()

    yield start
    for server in servers:
        if server.process.returncode is None:
            server.kill()

"""A real PostgreSQL, and the `state` fixture, which runs a test on both kinds of storage."""

import os
import pwd
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from click.testing import CliRunner
from datasette.cli import cli

PASSWORD = "s3cret/p@ss-w0rd"
PROGRAMS = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))


class Postgres:
    """A throwaway server that listens only on a socket in its own folder."""

    def __init__(self, folder, settings):
        self.folder, self.settings, self.user = folder, settings, None
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.user = "postgres" if any(entry.pw_name == "postgres" for entry in pwd.getpwall()) else "nobody"
            shutil.chown(folder, self.user)
        Path(folder, "password").write_text(PASSWORD)
        # A collation and a time zone unlike SQLite's, so that leaning on either shows.
        locale = ["--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        self._run("initdb", "-U", "test", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-sync", *locale)

    def _run(self, program, *arguments, check=True):
        command = [PROGRAMS[-1] / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, capture_output=True)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses='' -c timezone=Asia/Tokyo {self.settings}"
        self._run("pg_ctl", "-w", "-l", f"{self.folder}/log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def url(self, database="postgres"):
        return f"postgresql://test:{quote(PASSWORD, safe='')}@/{database}?host={self.folder}"

    def new_database(self):
        sql(self.url(), f"create database {(name := f'test_{uuid.uuid4().hex}')}")
        return self.url(name)


def sql(url, statement):
    import psycopg  # not where only our wheel is installed

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_server(settings="-c fsync=off"):
    if not PROGRAMS:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="agent-pg-") as folder:
        server = Postgres(folder, settings)
        server.start()
        try:
            yield server
        finally:
            server.crash()


class Cable:
    """A TCP connection to the test's own PostgreSQL, which the test can break."""

    def __init__(self, postgres, url):
        self.mode = "whole"  # or "cut", "frozen"
        self.loses_answer_to = None  # the commit that follows these bytes gets no answer, once
        self._socket_file, self._listener = f"{postgres.folder}/.s.PGSQL.5432", socket.create_server(("127.0.0.1", 0))
        self.url = url.partition("?")[0].replace("@/", f"@127.0.0.1:{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.mode = "cut"
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, client):
        is_marked = False
        with suppress(OSError), client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self._socket_file)
            while self.mode != "cut":
                for end in select.select([client, server], [], [], 0.02)[0]:
                    while self.mode == "frozen":
                        time.sleep(0.02)
                    if self.mode == "cut" or not (data := end.recv(1 << 16)):
                        return
                    (server if end is client else client).sendall(data)
                    if self.loses_answer_to and self.loses_answer_to in data:
                        is_marked, self.loses_answer_to = True, None
                    if is_marked and b"commit" in data:
                        return


@pytest.fixture
def cable(postgres, postgres_url):
    yield (cable := Cable(postgres, postgres_url))
    cable.close()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    yield (url := postgres.new_database())
    sql(postgres.url(), f"drop database {url.partition('@/')[2].partition('?')[0]} with (force)")


@pytest.fixture
def state_url(request):
    """Where `make_site` keeps state: None for SQLite. STATE=postgresql in the environment sets it for all tests."""
    kind = request.getfixturevalue("state") if "state" in request.fixturenames else os.environ.get("STATE")
    return request.getfixturevalue("postgres_url") if kind == "postgresql" else None


@pytest.fixture
def copy_state():
    """Runs the command, for the site that has these arguments."""

    def run(url, *arguments):
        setting = ["-s", "plugins.datasette-agent.state_url", url]
        with ThreadPoolExecutor(1) as thread:  # it has an event loop of its own
            return thread.submit(
                CliRunner().invoke, cli, ["agent", "copy-state", *map(str, arguments), *setting]
            ).result()

    return run


@pytest.fixture(params=["sqlite", "postgresql"])
def state(request):
    """For a whole module: `pytestmark = pytest.mark.usefixtures("state")`."""
    return request.param

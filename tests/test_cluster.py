"""A site as it is deployed: PostgreSQL, two servers and two workers, each a process with a disk of its own."""

import json
import re
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest
from support.postgres import postgres_server, sql
from support.servers import Server, Worker

from datasette_agent.testing import Reply, Turn, call

PLUGIN = '''
import os
from datasette import hookimpl
from datasette_agent.tools import AgentTool

async def whereabouts(step: int):
    """Say which process this is."""
    return f"step {step} in process {os.getpid()}"

@hookimpl
def register_agent_tools():
    return [AgentTool.from_function(whereabouts)]
'''


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Run:
    """Three steps and a finish. The model holds back its first answer to step 1 until it is released."""

    def __init__(self, cluster):
        self.cluster, self.released, self.asked = cluster, threading.Event(), []
        cluster.model.default = self.reply
        started = cluster.browser.post(f"{cluster.servers[0].url}/api/background", json={"goal": "Work"}).json()
        self.id, self.conversation = started["agent_id"], started["conversation_id"]
        until(lambda: 1 in self.asked)
        [self.worker] = [worker for worker in cluster.workers if worker.process.pid == self.steps()[0][1]]

    def reply(self, request):
        self.asked.append(step := sum(message["role"] == "tool" for message in request["messages"]))
        if self.asked == [0, 1]:
            self.released.wait(60)
            return Reply("The held answer.", [("whereabouts", {"step": step})])
        return call("whereabouts", step=step) if step < 3 else call("mark_finished", final_message="Over.")

    def get(self, path):
        return self.cluster.browser.get(f"{self.cluster.servers[1].url}/{path}")

    def transcript(self):
        return self.get(f"{self.conversation}/markdown").text

    def steps(self):
        return [(int(step), int(pid)) for step, pid in re.findall(r"step (\d) in process (\d+)", self.transcript())]

    def finish(self):
        """Within 30 s, with each step once. Gives the processes that took them."""
        until(lambda: self.get(f"api/background/{self.id}").json().get("status") == "completed")
        steps, processes = zip(*self.steps(), strict=True)
        assert steps == (0, 1, 2)
        return list(processes)


class Cluster:
    def __init__(self, postgres, folder, data, model):
        self.postgres, self.model, self.log, self.browser = postgres, model, folder / "log", httpx2.Client(timeout=60)
        config = {"plugins": {"datasette-agent": {"state_url": {"$env": "STATE_URL"}}}}
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "whereabouts.py").write_text(PLUGIN)
        shared = ["--config", folder / "config.json", "--plugins-dir", folder, "--model-url", model.url]

        def on_a_copy(name):
            (folder / name).mkdir()
            return ["-i", shutil.copy(data, folder / name), *shared]

        self.servers = [Server([data, *shared], self.log), Server(on_a_copy("server"), self.log)]
        self.workers = [Worker([*on_a_copy(name), "--root"], self.log) for name in ("first", "second")]

    def other_than(self, worker):
        return next(other for other in self.workers if other is not worker).process.pid


@pytest.fixture
def cluster(tmp_path, shop_file, model, monkeypatch):
    with postgres_server() as postgres:
        monkeypatch.setenv("STATE_URL", postgres.url())
        cluster = Cluster(postgres, tmp_path, shop_file, model)
        members = [*cluster.servers, *cluster.workers]
        try:
            with ThreadPoolExecutor(4) as threads:  # all at once, on an empty database
                list(threads.map(lambda member: member.start(), members))
            cluster.browser.get(cluster.servers[0].link)
            yield cluster
        finally:
            cluster.browser.close()
            for member in members:
                with suppress(AttributeError, ValueError):  # not started, or killed already
                    member.kill()
    assert not re.search("w0rd|Traceback", cluster.log.read_text()), cluster.log.read_text()


def test_a_conversation_moves_between_servers_and_a_run_outlives_its_worker(cluster, model, shop_file):
    owner, replica = cluster.servers
    conversation = cluster.browser.post(f"{replica.url}/api/conversations").json()["conversation_id"]

    def post(server, path, **body):
        return Turn.parse(cluster.browser.post(f"{server.url}/{conversation}/{path}", json=body).text)

    model.will(call("execute_write_sql", database="data", statements=["delete from payments where id > 100"]), "Gone.")
    question = post(owner, "stream", message="Tidy up").first("question")
    assert post(replica, f"question/{question['id']}", answer=True).text == "Gone."
    with closing(sqlite3.connect(shop_file)) as connection:
        assert connection.execute("select count(*) from payments").fetchone() == (100,)

    run = Run(cluster)
    run.worker.kill()
    assert run.finish() == [run.worker.process.pid, *[cluster.other_than(run.worker)] * 2]
    run.released.set()

    model.will(call("save_query", database="data", name="six", sql="select 6"), "Saved.")
    question = post(owner, "stream", message="Keep that").first("question")
    owner.kill()
    assert post(replica, f"question/{question['id']}", answer=True).text == "Saved."
    assert "Tidy up" in str(model.requests[-1]["messages"])


def test_runs_outlive_a_pause_a_crash_of_postgres_and_sigterm(cluster):
    run = Run(cluster)
    run.worker.process.send_signal(signal.SIGSTOP)
    run.released.set()  # its answer is there when it wakes
    assert run.finish()[1:] == [cluster.other_than(run.worker)] * 2
    paused, before = run, run.transcript()
    run.worker.process.send_signal(signal.SIGCONT)
    until(lambda: not sql(cluster.postgres.url(), "select id from procrastinate_jobs where args ? 'conversation'"))

    run = Run(cluster)
    cluster.postgres.crash()
    refused = cluster.browser.post(f"{cluster.servers[0].url}/api/background", json={"goal": "More"})
    assert refused.status_code == 503 and "PostgreSQL cannot be reached" in refused.json()["error"]
    until(lambda: cluster.log.read_text().count("The queue cannot be reached") >= 2)
    cluster.postgres.start()
    run.released.set()
    run.finish()

    run = Run(cluster)
    run.worker.process.terminate()
    assert next(run.worker.process.stdout).startswith("Handing over")
    run.released.set()
    assert run.finish()[1:] == [cluster.other_than(run.worker)] * 2 and run.asked == [0, 1, 2, 3]
    assert run.worker.process.wait(30) == 0
    assert paused.transcript() == before and "The held answer" not in before

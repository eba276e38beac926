"""Each store on its real backend, or on a server on loopback."""

import threading
import uuid
from contextlib import contextmanager

import pytest
from datasette.app import Datasette
from github_server import REPOSITORY, TOKEN, github_app
from werkzeug import Request
from werkzeug.serving import make_server

from datasette_agent.edit import DiskStore, GitHubStore, S3Store, SqliteVersionedStore


class Server:
    """Serves one request at a time, as moto's conditional writes are not atomic across threads."""

    def __init__(self, app):
        self.app, self.url, self.methods = app, None, []
        self.intercept = lambda request: None  # may return a response to send instead

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.methods.append(request.method)
        return (self.intercept(request) or self.app)(environ, start_response)

    def answer(self, method, *responses):
        """Send these to the next requests with this method."""
        waiting = list(responses)
        self.intercept = lambda request: waiting.pop(0) if waiting and request.method == method else None


@contextmanager
def serving(app):
    server = Server(app)
    listener = make_server("127.0.0.1", 0, server)
    server.url = f"http://127.0.0.1:{listener.port}"
    thread = threading.Thread(target=listener.serve_forever, args=[0.01])
    thread.start()
    yield server
    listener.shutdown()
    thread.join()


@pytest.fixture(scope="session")
def moto_app():
    from moto.server import create_backend_app

    return create_backend_app("s3")


@pytest.fixture(scope="session")
def aws_session():
    import boto3

    return boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")


@pytest.fixture
def s3(moto_app, aws_session, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with serving(moto_app) as server:
        server.client, server.bucket = aws_session.client("s3", endpoint_url=server.url), uuid.uuid4().hex
        server.client.create_bucket(Bucket=server.bucket)
        server.store = lambda **options: S3Store(server.bucket, client=server.client, **options)
        yield server


@pytest.fixture
def github():
    branches, stores = {"main": {}}, []

    def store(token=TOKEN, **options):
        stores.append(GitHubStore(REPOSITORY, token=token, api_url=server.url, **options))
        return stores[-1]

    with serving(github_app(branches)) as server:
        server.branches, server.files, server.store, server.token = branches, branches["main"], store, TOKEN
        yield server
        for opened in stores:
            opened.close()


@pytest.fixture
def edit_datasette(tmp_path):
    datasette = Datasette(internal=str(tmp_path / "internal.db"))
    yield datasette
    datasette.close()


@pytest.fixture
def internal_db(edit_datasette):
    return edit_datasette.get_internal_database()


@pytest.fixture
def versioned(internal_db):
    return SqliteVersionedStore(internal_db)


@pytest.fixture(params=["sqlite", "disk", "s3", "github"])
def open_store(request, tmp_path):
    """Makes stores that share their texts and nothing else."""
    if request.param == "sqlite":
        db = request.getfixturevalue("internal_db")
        return lambda: SqliteVersionedStore(db)
    if request.param == "disk":
        return lambda: DiskStore(tmp_path / "root")
    server = request.getfixturevalue(request.param)
    return lambda: server.store(prefix="texts")

import json
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from werkzeug import Response

from datasette_agent.edit import Conflict, EditError, GitHubStore, NotFound, S3Store, StoreError


def s3_error(status, code):
    return Response(f"<Error><Code>{code}</Code></Error>", status)


def github_error(status, message, headers=None):
    return Response(json.dumps({"message": message}), status, headers)


async def test_s3_retries_409_and_412_a_bounded_number_of_times(s3):
    store, busy = s3.store(attempts=3), s3_error(409, "ConditionalRequestConflict")
    s3.answer("PUT", busy)
    await store.create("a", ref="a")
    s3.answer("PUT", busy, s3_error(412, "PreconditionFailed"))
    assert (await store.edit("a", lambda text: text + "b")).content == "ab"
    s3.answer("PUT", busy, busy, busy)
    with pytest.raises(Conflict, match="3 times"):
        await store.edit("a", str.upper)
    assert (await store.read("a")).content == "ab"


async def test_s3_does_not_repeat_an_edit_whose_answer_was_lost(s3):
    store = s3.store()
    await store.create("a", ref="a")

    def save_then_fail(request):
        if request.method == "PUT":
            s3.intercept = lambda request: None
            Response.from_app(s3.app, request.environ, buffered=True)
            return s3_error(500, "InternalError")
        return None

    s3.intercept = save_then_fail
    with pytest.raises(StoreError, match="may or may not"):
        await store.edit("a", lambda text: text + "b")
    assert (await store.read("a")).content == "ab"


async def test_s3_keeps_an_objects_headers(s3):
    headers = {"ContentType": "text/markdown", "CacheControl": "no-store", "Metadata": {"team": "data"}}
    headers |= {"Expires": datetime(2040, 1, 1, tzinfo=UTC), "WebsiteRedirectLocation": "/b.md"}
    s3.client.put_object(Bucket=s3.bucket, Key="docs/a.md", Body=b"a", **headers)
    await s3.store(prefix="docs/").edit("a.md", str.upper)
    stored = s3.client.get_object(Bucket=s3.bucket, Key="docs/a.md")
    assert ({name: stored[name] for name in headers}, stored["Body"].read()) == (headers, b"A")


async def test_s3_does_not_bring_back_an_object_deleted_during_an_edit(s3):
    store = s3.store()
    await store.create("a", ref="a")

    async def transform(text):
        await store.delete("a")
        return "b"

    with pytest.raises(NotFound):
        await store.aedit("a", transform)
    assert await store.refs() == []


async def test_s3_says_that_a_refused_read_may_be_a_missing_key(s3):
    s3.answer("GET", s3_error(403, "AccessDenied"))
    with pytest.raises(StoreError, match=r"AccessDenied.*s3:ListBucket"):
        await s3.store().read("a")


async def test_s3_uses_the_usual_configuration_and_names_a_missing_bucket(s3, monkeypatch):
    for name, value in {"ENDPOINT_URL_S3": s3.url, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with pytest.raises(StoreError, match="NoSuchBucket"):
        await S3Store("absent").read("a")


async def test_github_fetches_a_large_file_raw(github):
    github.files["big"] = b"x" * 1_100_000

    def change_between_requests(request):
        if ".raw" in request.headers["Accept"]:
            github.files["big"] += b"y"

    github.intercept = change_between_requests
    await github.store(attempts=1).edit("big", lambda text: text + "z")
    assert github.files["big"] == b"x" * 1_100_000 + b"yz"


async def test_github_stays_on_its_branch_and_under_its_prefix(github):
    github.branches["drafts/new"] = {"docs/a.md": b"a", "docs/sub/b.md": b"b", "other.md": b"o"}
    store = github.store(branch="drafts/new", prefix="docs")
    await store.edit("a.md", str.upper)
    assert await store.refs() == ["a.md", "sub/b.md"]
    assert (github.branches["drafts/new"]["docs/a.md"], github.files) == (b"A", {})
    for ref, message in (("../other.md", "not allowed"), ("sub", "not a file")):
        with pytest.raises(EditError, match=message):
            await store.read(ref)


@pytest.mark.parametrize(
    "rule",
    [
        "Repository rule violations found",
        "Could not update file: At least 1 approving review is required by reviewers with write access.",
        "Could not update file: 4 of 4 required status checks are expected.",
    ],
)
async def test_github_retries_a_moved_branch_but_not_a_branch_rule(github, rule):
    store, moved = github.store(attempts=2), github_error(409, f"is at {'1a' * 20} but expected {'2b' * 20}")
    github.answer("PUT", moved)
    await store.create("a", ref="a")
    github.answer("PUT", moved, moved)
    with pytest.raises(Conflict):
        await store.edit("a", str.upper)
    github.answer("PUT", github_error(409, rule))
    with pytest.raises(StoreError, match=rule):
        await store.edit("a", str.upper)
    assert github.files == {"a": b"a"}


async def test_github_retries_a_stale_sha_whatever_the_file_is_called(github):
    github.files["pull request.md"] = b"a"

    def overtaken(text):
        github.files["pull request.md"] = b"b"
        return text + "c"

    assert (await github.store().edit("pull request.md", overtaken)).content == "bc"


async def test_github_follows_a_renamed_repository(github):
    def moved(request, for_changes=307):
        if "/old-name/" in request.url:
            address = request.url.replace("/old-name/", "/notes/")
            return github_error(301 if request.method == "GET" else for_changes, "Moved", {"location": address})
        return None

    github.files["a"], github.intercept = b"a", moved
    with closing(GitHubStore("example/old-name", token=github.token, api_url=github.url)) as store:
        await store.edit("a", str.upper)
        github.intercept = lambda request: moved(request, for_changes=302)
        with pytest.raises(StoreError, match="redirected"):
            await store.delete("a")
    assert github.files == {"a": b"A"}


async def test_github_does_not_repeat_a_write_that_may_have_been_saved(github):
    github.files["a"] = b"a"
    github.answer("PUT", Response("<html>", 502))
    with pytest.raises(StoreError, match="may or may not"):
        await github.store().edit("a", str.upper)
    assert github.methods.count("PUT") == 1


async def test_github_waits_out_a_short_rate_limit(github):
    github.files["a"], store, arrivals = b"a", github.store(), []

    def limit_once(request):
        arrivals.append(time.time())
        return github_error(403, "secondary rate limit", {"retry-after": "1"}) if len(arrivals) == 1 else None

    github.intercept = limit_once
    assert (await store.read("a")).content == "a"
    assert arrivals[1] >= arrivals[0] + 1


@pytest.mark.parametrize(
    ("status", "message", "headers"),
    [
        (403, "API rate limit exceeded", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(2**33)}),
        (429, "Too many requests", {"retry-after": "120"}),
        (403, "You have exceeded a secondary rate limit", {}),
    ],
)
async def test_github_sends_nothing_during_a_long_rate_limit(github, status, message, headers):
    store = github.store()
    github.answer("GET", github_error(status, message, headers))
    for _ in range(2):
        with pytest.raises(StoreError, match=r"rate limit is used up\. Try again in \d+ seconds"):
            await store.read("a")
    assert github.methods == ["GET"]


async def test_github_errors_name_the_cause_and_never_the_token(github):
    with pytest.raises(StoreError, match="Bad credentials"):
        await github.store(token="wrong").read("a")
    github.answer("GET", github_error(403, f"Resource not accessible by {github.token}"))
    with pytest.raises(StoreError, match=r"not accessible by \[token\]"):
        await github.store().read("a")
    with pytest.raises(ValueError, match="line break") as refusal:
        github.store(token=github.token + "\n")
    assert github.token not in str(refusal.value)

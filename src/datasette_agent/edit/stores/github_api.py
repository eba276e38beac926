"""Requests to one GitHub repository, within GitHub's rate limits."""

import asyncio
import math
import re
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import StoreError, unconfirmed

if TYPE_CHECKING:
    from httpx2 import Client, Response

REQUEST_SECONDS = 60
LIMITED_ATTEMPTS = 3
UNSTATED_WAIT_SECONDS = 60  # what GitHub asks for when no header gives a time


class Repository:
    def __init__(self, name: str, token: str, api_url: str, longest_wait: float) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            raise ValueError("The repository must be given as owner/name")
        if not re.fullmatch(r"[!-~]+", token):  # an HTTP library would quote it in its own error
            raise ValueError("The token is empty, or has a space, a line break or a character outside ASCII")
        self._url, self._token = f"{api_url.rstrip('/')}/repos/{name}/", token
        self._longest_wait = longest_wait
        self._quiet_until = 0.0

    async def request(self, method: str, path: str, media: str = "", **options: Any) -> Response:
        for _ in range(LIMITED_ATTEMPTS):
            if (wait := self._quiet_until - time.time()) > self._longest_wait:
                break
            await asyncio.sleep(max(wait, 0))
            response = await asyncio.to_thread(self._send, method, path, media, options)
            limited = _is_limited(response)
            self._quiet_until = max(self._quiet_until, _resumption(response, limited))
            if not limited:
                return response
        wait = max(math.ceil(self._quiet_until - time.time()), 1)
        raise StoreError(f"GitHub's rate limit is used up. Try again in {wait} seconds.")

    def check(self, response: Response, subject: str) -> Response:
        if response.is_success:
            return response
        message = response.reason_phrase
        with suppress(ValueError, LookupError, TypeError):
            message = str(response.json()["message"])
        message = message.replace(self._token, "[token]")[:300]
        failure = unconfirmed if response.is_server_error and response.request.method != "GET" else StoreError
        raise failure(f"GitHub refused the request for {subject}: {message} ({response.status_code}).")

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    def _send(self, method: str, path: str, media: str, options: dict[str, Any]) -> Response:
        from httpx2 import HTTPError

        accept = {"Accept": f"application/vnd.github{media}+json"}
        try:
            response = self._client.request(method, self._url + path, headers=accept, **options)
        except HTTPError as error:
            failure = StoreError if method == "GET" else unconfirmed
            raise failure(f"GitHub did not answer: {type(error).__name__}.") from None
        if response.request.method != method:  # after a 302 it has become a GET, whose success means nothing
            raise unconfirmed("GitHub redirected the change.")
        return response

    @cached_property
    def _client(self) -> Client:
        from httpx2 import Client

        headers = {
            "Authorization": f"Bearer {self._token}",
            "User-Agent": "datasette-agent",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        # A renamed repository redirects. The token is not sent on to another host.
        return Client(headers=headers, timeout=REQUEST_SECONDS, follow_redirects=True)


def _is_limited(response: Response) -> bool:
    """A 403 is also how GitHub says that the token may not do this."""
    if response.status_code != 403:
        return response.status_code == 429
    used_up = response.headers.get("x-ratelimit-remaining") == "0"
    return used_up or "retry-after" in response.headers or "rate limit" in response.text.lower()


def _resumption(response: Response, limited: bool) -> float:
    """When the next request may be sent. A success can use up the allowance too."""
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return time.time() + int(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return int(reset)
    return time.time() + UNSTATED_WAIT_SECONDS if limited else 0

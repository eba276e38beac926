"""What went wrong with a model call, in plain words and without secrets."""

import re
from contextlib import suppress
from typing import Literal

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|too many tokens|maximum number of tokens|request_too_large",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"\b(?:sk|gsk|xai|hf)[-_][\w*-]{8,}|AIza[\w-]{20,}|(?<=Bearer )\S+|(?<=key=)[^&\s]+|(?<=://)[^/\s]+@"
)
# Each provider's library has its own classes, so they are known by name.
_CONNECTION_ERRORS = {"APIConnectionError", "TransportError", "ConnectionError"}


class Failure(Exception):
    """Its message is shown to the user. `remedy` is what the loop can try by itself."""

    def __init__(self, message: str, remedy: Literal["retry", "shorten"] | None = None, wait: float = 0) -> None:
        super().__init__(message)
        self.remedy = remedy
        self.wait = wait


CUT_OFF = "The connection to the model broke before its answer was complete."


def explain(error: BaseException, key: str | None, streamed: bool) -> Failure:
    if isinstance(error, Failure):
        return error
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else None
    detail = str((body.get("message") if isinstance(body, dict) else body) or error)
    detail = " ".join(_SECRET.sub("[hidden]", detail.replace(key, "[hidden]") if key else detail).split())[:300]
    status = getattr(error, "status_code", None)
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "NeedsKeyException" in kinds:
        return Failure(f"The model needs an API key. {detail}")
    if status == 413 or (status != 429 and _TOO_LONG.search(f"{error} {body}")):
        return Failure("The conversation is too long for this model, even when shortened. Start a new chat.", "shorten")
    if status == 401:  # providers echo part of the key
        return Failure("The model's provider rejected the API key (401). Check the key, then retry.")
    if status == 429 and "quota" in f"{error} {body}":
        return Failure(f"The account with the model's provider is out of credit or quota (429): {detail}")
    if status == 429:
        return Failure(f"The model's provider is limiting the rate of requests (429): {detail}", "retry", _wait(error))
    if isinstance(status, int) and (status >= 500 or status in (408, 409)):
        return Failure(f"The model's provider had a problem ({status}): {detail}", "retry", _wait(error))
    if status and status != 200:
        return Failure(f"The model's provider refused the request ({status}): {detail}")
    if kinds & _CONNECTION_ERRORS:
        return Failure(CUT_OFF if streamed else "The model's server could not be reached. Is it running?", "retry")
    if "JSONDecodeError" in kinds:
        return Failure("The model's reply was malformed.", "retry")
    return Failure(f"The model call failed: {detail or type(error).__name__}", "retry" if status == 200 else None)


def _wait(error: BaseException) -> float:
    with suppress(AttributeError, KeyError, ValueError):
        return float(error.response.headers["retry-after"])  # type: ignore[attr-defined]
    return 0

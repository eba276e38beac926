"""The kinds of response that several routes give."""

import asyncio
import re
import tempfile
import unicodedata
from typing import Any
from urllib.parse import quote

from datasette import Response
from datasette.utils.asgi import AsgiStream
from markupsafe import Markup, escape

from ..common import Json, compact, encodable
from ..data.reader import Query, export_csv
from . import standalone
from .visit import Visit

_MEDIA_TYPES = {"md": "text/markdown", "html": "text/html", "sql": "application/sql", "svg": "image/svg+xml"}
_LINK_WITHIN_SITE = re.compile(r'(?<=<a href=")/(?!/)')  # escaped text cannot spell this
# Escapes and code are matched too, to be passed over.
_MARKDOWN_LINK_WITHIN_SITE = re.compile(r"\\.|(?<!`)(`++).*?(?<!`)\1(?!`)|(?P<link>\]\(/(?!/))", re.DOTALL)


async def site_page(visit: Visit, template: str, context: Json) -> Any:
    html = await visit.datasette.render_template(template, context, request=visit.request, view_name="agent")
    return Response.html(html)


def exactly(output: Json | str) -> Any:
    """A result that holds cells goes as JSON text, so that the browser rounds no integer."""
    return Response.json({"output": output if isinstance(output, str) else compact(output)})


def attachment(name: str, extension: str) -> dict[str, str]:
    stem = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name)))[:60] or "export"
    file = f"{stem}.{extension}"
    named = f'filename="{file}"' if file.isascii() else f"filename*=UTF-8''{quote(file)}"
    return {"content-disposition": f"attachment; {named}"}


def text_file(text: str, title: str, extension: str, headers: dict[str, str] | None = None) -> Any:
    headers = attachment(title.lower(), extension) | (headers or {})
    return Response(text, headers=headers, content_type=f"{_MEDIA_TYPES[extension]}; charset=utf-8")


async def markdown_file(visit: Visit, title: str, text: str) -> Any:
    """Like `html_file`, its links name the site, since a file has no address that they could be relative to."""
    site = visit.datasette.absolute_url(visit.request, "/")
    text = await asyncio.to_thread(
        _MARKDOWN_LINK_WITHIN_SITE.sub, lambda found: f"]({site}" if found["link"] else found[0], text
    )
    return text_file(encodable(text), title, "md")


async def html_file(visit: Visit, title: str, body: Markup) -> Any:
    site = str(escape(visit.datasette.absolute_url(visit.request, "/")))
    text = await asyncio.to_thread(lambda: standalone.page(title, Markup(_LINK_WITHIN_SITE.sub(lambda _: site, body))))
    return text_file(text, title, "html")


async def csv_file(visit: Visit, query: Query, name: str) -> Any:
    # The whole file comes first, so that a failure is an error page and never a download that looks complete.
    file = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115  (closed once it is sent)
    try:
        file.write("\ufeff" * bool(visit.number("bom")))  # without the mark, Excel takes UTF-8 for a Windows code page
        await export_csv(visit.datasette, visit.actor, query, file)
    except BaseException:
        file.close()
        raise

    async def send(response: Any) -> None:
        with file:
            file.seek(0)
            while text := await asyncio.to_thread(file.read, 256 * 1024):
                await response.write(text)

    headers = attachment(name, "csv") | {"content-length": str(file.tell())}
    return AsgiStream(send, headers=headers, content_type="text/csv; charset=utf-8")

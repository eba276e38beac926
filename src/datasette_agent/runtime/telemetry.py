"""OpenTelemetry spans, named by its conventions for generative AI. They hold no message, argument or result."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace

from ..common import PLUGIN

_tracer = trace.get_tracer(PLUGIN)


@contextmanager
def traced(operation: str, subject: str, attributes: dict[str, str]) -> Iterator[trace.Span]:
    # An exception's text may quote the data, so only its type is noted.
    with _tracer.start_as_current_span(
        f"{operation} {subject}",
        kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation, **attributes},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            mark_failed(span, type(error).__name__)
            raise


def mark_failed(span: trace.Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR)

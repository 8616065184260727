"""What runs inside the user's app: it adds the app's own lines of code to OpenTelemetry spans.

It needs Python 3.10 and the OpenTelemetry SDK, and imports nothing of Tabmate's.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

__all__ = ["install"]


def install(provider: TracerProvider | None = None, *, root: str = ".") -> None:
    """Add the probe to a tracer provider, by default the global one. Paths are given relative to `root`."""
    # Under `tabmate trace` this package is imported in every process, and most need no more of it.
    from opentelemetry import trace
    from opentelemetry.sdk import trace as sdk

    from tabmate_probe.processor import add_probe
    from tabmate_probe.sites import Project

    add_probe(provider or trace.get_tracer_provider(), Project(root), sdk.Span, _current_span_id, sdk.SpanProcessor)


def _current_span_id() -> int:
    return int(sys.modules["opentelemetry.trace"].get_current_span().get_span_context().span_id)

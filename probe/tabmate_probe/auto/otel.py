"""Tabmate's private copy of OpenTelemetry, which the command installs under another name.

It shares no provider, context, instrumentor or setting with an OpenTelemetry of the app's, so neither sees the other.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry import context, propagate, trace
    from opentelemetry.trace.propagation import tracecontext
    from opentelemetry.util import _decorator as decorators
else:
    from tabmate_opentelemetry import context, propagate, trace
    from tabmate_opentelemetry.trace.propagation import tracecontext
    from tabmate_opentelemetry.util import _decorator as decorators

__all__ = ["context", "decorators", "propagate", "trace", "tracecontext"]

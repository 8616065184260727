"""Tabmate's private copy of OpenTelemetry, which the command installs under another name.

It shares no provider, context, instrumentor or setting with an OpenTelemetry of the app's, so neither sees the other.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry import context, propagate, trace
    from opentelemetry.sdk import resources
    from opentelemetry.sdk import trace as sdk
    from opentelemetry.sdk.trace import sampling
    from opentelemetry.trace.propagation import tracecontext
else:
    from tabmate_opentelemetry import context, propagate, trace
    from tabmate_opentelemetry.sdk import resources
    from tabmate_opentelemetry.sdk import trace as sdk
    from tabmate_opentelemetry.sdk.trace import sampling
    from tabmate_opentelemetry.trace.propagation import tracecontext

__all__ = ["context", "propagate", "resources", "sampling", "sdk", "trace", "tracecontext"]

"""The Java probe's exports, which the relay masks by the Python probe's rules before they leave this machine."""

import json
from typing import Any

from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.spans import Masker, mask_event

HEADER = "tabmate-unmasked"


def mask_export(body: bytes, masker: Masker) -> bytes:
    """`body` is OTLP's JSON, as the probe's `Encoder.java` writes it."""
    export = json.loads(body)
    for process in export["resourceSpans"]:
        for span in (span for scope in process["scopeSpans"] for span in scope["spans"]):
            span["name"], attributes = masker.span(span["name"], _read(span["attributes"]))
            span["attributes"] = _written(attributes)
            span["status"]["message"] = mask_message(span["status"]["message"])
            for event in span["events"]:
                event["attributes"] = _written(mask_event(_read(event["attributes"])))
    return json.dumps(export).encode()


def _read(attributes: list[dict[str, Any]]) -> dict[str, Any]:
    """A value that is no text stays as it is encoded."""
    return {one["key"]: one["value"].get("stringValue", one["value"]) for one in attributes}


def _written(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"stringValue": value} if isinstance(value, str) else value}
        for key, value in attributes.items()
    ]

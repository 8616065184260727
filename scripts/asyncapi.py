"""The bus's messages as an AsyncAPI document. `make contracts` writes it to the docs.

FastStream's own generator would describe the subscriber, which takes raw entries so that one bad job spoils no batch.
"""

import json
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.metadata import version
from inspect import cleandoc
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import tabmate.jobs
from tabmate.jobs.events import Event
from tabmate.jobs.job import QUEUES, SERVICES, Job
from tabmate.stores.keys import Keys

_KEYS = Keys("{agent}")
_AGENT = {"agent": {"description": "AGENT_NAME.", "default": "agent_beta"}}
_EVENTS: tuple[type[BaseModel], ...] = get_args(get_args(Event)[0])

_ABOUT = (
    "What Tabmate's gateway and workers say to each other through Redis. Jobs are submitted, claimed and answered "
    "through the bus's Lua scripts, so use this to read the traffic or to write a worker on `tabmate.bus`. "
    "Generated from the code."
)
_STREAM = (
    "A Redis stream, read by the consumer group `{group}`. An entry's field `job` is the job's id, and `__data__` is "
    "the job as JSON. Bulky input, a job's payload, lies under `{payload}`."
)
_CHANNEL = (
    "The pub/sub channel of one gateway process. A message has a line for each event: the job's id, the event's number "
    "from 1 and the event as JSON, with a space between them. The list `{log}` holds the same events."
)


def job_types() -> list[type[Job]]:
    for module in pkgutil.iter_modules(tabmate.jobs.__path__, "tabmate.jobs."):
        import_module(module.name)
    declared = (job for job in _descendants(Job) if job.__module__.startswith("tabmate."))
    return sorted((job for job in declared if not job.model_fields["kind"].is_required()), key=lambda job: job.__name__)


def document() -> dict[str, Any]:
    jobs = job_types()
    models = [*jobs, *_EVENTS]
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    messages = {model.__name__: _message(model, references[model, "validation"]) for model in models}

    channels: dict[str, Any] = {}
    operations = {}
    for queue in QUEUES:
        about = _STREAM.format(group=SERVICES[queue], payload=_KEYS.payload("{job}"))
        channels[queue] = _channel(_KEYS.jobs(queue), about, [job for job in jobs if job.queue == queue])
        operations[f"take_{queue}"] = _operation("receive", queue, f"One {SERVICES[queue]} process takes each job.")
    about = _CHANNEL.format(log=_KEYS.log("{job}"))
    channels["events"] = _channel(_KEYS.channel("{gateway}"), about, _EVENTS, gateway={"description": "A random id."})
    operations["emit_events"] = _operation("send", "events", "A worker tells the gateways that follow a job.")
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Tabmate's workers", "version": version("tabmate"), "description": _ABOUT},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": _as_draft_7(schemas["$defs"])},
    }


def _descendants(base: type[Job]) -> Iterator[type[Job]]:
    for job in base.__subclasses__():
        yield job
        yield from _descendants(job)


def _message(model: type[BaseModel], payload: dict[str, Any]) -> dict[str, Any]:
    summary = {"summary": " ".join(cleandoc(model.__doc__).split())} if model.__doc__ else {}
    deadline = {"x-deadline-seconds": model.seconds} if issubclass(model, Job) else {}
    return {**summary, **deadline, "payload": payload}


def _channel(address: str, about: str, models: Sequence[type[BaseModel]], **parameters: object) -> dict[str, Any]:
    messages = {model.__name__: {"$ref": f"#/components/messages/{model.__name__}"} for model in models}
    return {"address": address, "description": about, "parameters": _AGENT | parameters, "messages": messages}


def _operation(action: str, channel: str, summary: str) -> dict[str, Any]:
    return {"action": action, "channel": {"$ref": f"#/channels/{channel}"}, "summary": summary}


def _as_draft_7(schema: Any) -> Any:
    """Pydantic writes a discriminator as OpenAPI does. AsyncAPI's is only the name of the property."""
    match schema:
        case {"discriminator": {"propertyName": name}}:
            return _as_draft_7(schema | {"discriminator": name})
        case dict():
            return {key: _as_draft_7(value) for key, value in schema.items()}
        case list():
            return [_as_draft_7(item) for item in schema]
    return schema


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(document(), indent=2, ensure_ascii=False) + "\n", "utf-8")

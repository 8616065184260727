"""A typed Python function as a tool: its signature is the schema, and its docstring the description."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_type_hints

import anyio.to_thread
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_json

from tabmate import Context, Flow
from tabmate.agent_folder.tools import DEFAULT_TIMEOUT
from tabmate.errors import describe
from tabmate.jobs import events
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Planned, Shown, Success
from tabmate_llm_worker.tools.tool import Tool


def as_tool(function: Callable[..., Any], timeout: float = DEFAULT_TIMEOUT) -> Tool:
    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    if any(one.kind not in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) for one in parameters.values()):
        raise TypeError("a tool's parameters must all have names")
    for_context = [name for name in parameters if hints.get(name) in (Context, Context | None)]
    for_model = [one for name, one in parameters.items() if name not in for_context]
    # Under neutral names, since a parameter may be called `schema` or `copy`, which a pydantic model cannot.
    fields: dict[str, Any] = {f"p{n}": _field(one, hints.get(one.name, str)) for n, one in enumerate(for_model)}
    model: type[BaseModel] = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    optional = {one.name for one in for_model if one.default is not one.empty}

    async def call(arguments: dict[str, Any], context: Context) -> Outcome:
        try:
            # Models write null for a parameter that they mean to leave out.
            checked = model.model_validate({n: v for n, v in arguments.items() if v is not None or n not in optional})
        except ValidationError as error:
            return Failure(f"Wrong arguments. {describe(error.errors())}")
        given = {one.name: getattr(checked, f"p{n}") for n, one in enumerate(for_model)}
        bound = partial(function, **given, **dict.fromkeys(for_context, context))
        if inspect.iscoroutinefunction(function):
            return _outcome(await bound())
        result = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True)
        return _outcome(await result if inspect.isawaitable(result) else result)

    schema = model.model_json_schema(schema_generator=_Terse)
    schema = {name: value for name, value in schema.items() if name not in ("title", "additionalProperties")}
    return Tool(function.__name__, inspect.getdoc(function) or "", schema, call, timeout)


def _field(parameter: inspect.Parameter, hint: Any) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    words = [note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)]
    described = {"description": words[0]} if words else {}
    return Annotated[hint, Field(alias=parameter.name, **described)], default  # type: ignore[call-overload]


def _outcome(result: object) -> Outcome:
    match result:
        case Success() | Shown() | Failure() | Planned():
            return result
        case Flow():
            said = " ".join(step.value or "" for step in result.steps if step.action == "message")
            text = f"Done: the user's page will carry this out as soon as you have answered. {said}"
            return Shown(text.strip(), [events.Flow(steps=list(result.steps))])
        case str():
            return Success(result)
        case None:
            return Success("Done.")
    return Success(to_json(result, fallback=str).decode())


class _Terse(GenerateJsonSchema):
    """Every token of a schema is read again with every question."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return (
            self.generate_inner(schema["schema"]) if schema.get("default") is None else super().default_schema(schema)
        )

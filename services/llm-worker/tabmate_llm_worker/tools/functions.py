"""A typed Python function as a tool: its signature is the schema, and its docstring the description."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_type_hints

import anyio.to_thread
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, from_json, to_json

from tabmate import Context, Flow
from tabmate.agent_folder.tools import ToolOptions
from tabmate.errors import describe
from tabmate.jobs import events
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Planned, Shown, Success
from tabmate_llm_worker.tools.tool import Tool, tool_failure

READ_ONLY = ToolOptions(read_only=True)


def as_tool(function: Callable[..., Any], options: ToolOptions = ToolOptions()) -> Tool:  # noqa: B008 - it is frozen
    signature = _Signature(function)

    async def call(arguments: dict[str, Any], context: Context) -> Outcome:
        parsed = signature.parse(arguments)
        if isinstance(parsed, Failure):
            return parsed
        bound = partial(function, **parsed, **dict.fromkeys(signature.context_names, context))
        if inspect.iscoroutinefunction(function):
            result = bound()
        else:
            result = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True)
        if inspect.isawaitable(result):
            result = await result
        if options.read_only and isinstance(result, Flow):
            return Failure(f"{function.__name__} is marked read_only, so its page action was not sent.")
        return _outcome(result)

    return Tool(
        name=function.__name__,
        description=inspect.getdoc(function) or "",
        parameters=signature.schema(),
        function=call,
        timeout=options.timeout,
        confirm=options.confirm,
        read_only=options.read_only,
        idempotent=options.idempotent,
        roles=options.roles,
        preview=signature.preview,
        can_be_cancelled=inspect.iscoroutinefunction(function),
    )


class _Signature:
    """A function's parameters: those that the model fills, and those that take the `Context`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        if any(one.kind not in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) for one in parameters.values()):
            raise TypeError("a tool's parameters must all have names")
        self.context_names = [name for name in parameters if hints.get(name) in (Context, Context | None)]
        for_model = [one for name, one in parameters.items() if name not in self.context_names]
        self._optional = {one.name for one in for_model if one.default is not one.empty}
        # Under neutral names, since a parameter may be called `schema` or `copy`, which a pydantic model cannot.
        self._by_field = {f"p{number}": one for number, one in enumerate(for_model)}
        fields: dict[str, Any] = {name: _field(one, hints.get(one.name, str)) for name, one in self._by_field.items()}
        config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")
        self._model: type[BaseModel] = create_model(function.__name__, __config__=config, **fields)

    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema(schema_generator=_Terse)
        return {name: value for name, value in schema.items() if name not in ("title", "additionalProperties")}

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any] | Failure:
        checked = self._check(arguments)
        if isinstance(checked, Failure):
            return checked
        return {parameter.name: getattr(checked, name) for name, parameter in self._by_field.items()}

    def preview(self, arguments: dict[str, Any]) -> dict[str, Any] | Failure:
        """What `parse` would give the function, in its JSON form."""
        try:
            checked = self._check(arguments)
            if isinstance(checked, Failure):
                return checked
            return dict(from_json(checked.model_dump_json(by_alias=True, warnings=False, fallback=repr)))
        except Exception as error:  # a team's validator may raise anything
            return tool_failure(f"{type(error).__name__}: {error}")

    def _check(self, arguments: dict[str, Any]) -> BaseModel | Failure:
        # Models write null for a parameter that they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None or name not in self._optional}
        try:
            return self._model.model_validate(given)
        except ValidationError as error:
            return Failure(f"Wrong arguments. {describe(error.errors())}")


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
            return _sent(result)
        case str():
            return Success(result)
        case None:
            return Success("Done.")
    return Success(to_json(result, fallback=str).decode())


def _sent(flow: Flow) -> Shown:
    """The extension reports nothing back, so neither the model nor the history may take a flow for done."""
    text = "A page action was sent. The user's page tries it when this answer has ended, and does not report back."
    messages = " ".join(step.value or "" for step in flow.steps if step.action == "message")
    if messages:
        text += f" With it goes this message: {messages}"
    return Shown(text, [events.Flow(steps=list(flow.steps))])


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

"""What OpenAI refuses of a request for its present models. Use it as `provider.respond = enforce`.

Names and types are checked against the SDK's own, and the other rules are from OpenAI's documents and error messages.
"""

from functools import cache
from typing import get_type_hints

from openai.types import responses
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.responses.response_input_param import FunctionCallOutput
from pydantic import TypeAdapter, ValidationError

from tests.support.provider import refuses

_ITEMS = {
    "message": responses.EasyInputMessageParam,
    "reasoning": responses.ResponseReasoningItemParam,
    "function_call": responses.ResponseFunctionToolCallParam,
    "function_call_output": FunctionCallOutput,
}
_adapter = cache(TypeAdapter)


def enforce(request):
    flaws = _responses_flaws(request.body) if request.is_responses else _completions_flaws(request.body)
    for parameter, message in flaws:
        return refuses(400, message, code="invalid_value", param=parameter)
    return None


def schema_flaw(schema):
    if schema.get("type") != "object" or "properties" not in schema:
        return "schema must be an object with properties"
    if {"anyOf", "oneOf", "allOf", "enum", "not"} & schema.keys():
        return "schema must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
    return "array schema missing items" if _has_bare_array(schema) else None


def _has_bare_array(value):
    if isinstance(value, list):
        return any(map(_has_bare_array, value))
    if not isinstance(value, dict):
        return False
    is_bare = value.get("type") in ("array", ["array", "null"]) and not isinstance(value.get("items"), dict)
    return is_bare or _has_bare_array(list(value.values()))


def _completions_flaws(body):
    yield from _common_flaws(body, CompletionCreateParamsStreaming)
    if "max_tokens" in body:
        yield "max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if body.get("tools") and body.get("reasoning_effort") != "none":
        cure = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        yield "reasoning_effort", f"Function tools with reasoning_effort are not supported here. {cure}"


def _responses_flaws(body):
    yield from _common_flaws(body, ResponseCreateParamsStreaming)
    if body["max_output_tokens"] < 16:
        yield "max_output_tokens", "Integer below minimum value."
    for number, tool in enumerate(body.get("tools", [])):
        yield from _type_flaws(tool, responses.FunctionToolParam, f"tools[{number}]")
        if flaw := schema_flaw(tool["parameters"]):
            yield f"tools[{number}].parameters", f"Invalid schema for function '{tool['name']}': {flaw}."

    items = body["input"]
    for number, item in enumerate(items):
        is_output = item["type"] == "message" and "id" in item
        kind = responses.ResponseOutputMessageParam if is_output else _ITEMS[item["type"]]
        yield from _type_flaws(item, kind, f"input[{number}]")
        if item["type"] != "reasoning":
            continue
        if not item.get("encrypted_content", "").startswith(f"sealed:{item['id']}:"):
            yield "input", f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
        if not any("id" in following for following in items[number + 1 : number + 2]):
            yield "input", f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
    called, answered = (
        [item["call_id"] for item in items if item["type"] == kind]
        for kind in ("function_call", "function_call_output")
    )
    if sorted(called) != sorted(answered):
        yield "input", "No tool output found for a function call."


def _common_flaws(body, parameters):
    for name in body.keys() - parameters.__annotations__.keys():
        yield name, f"Unknown parameter: '{name}'."
    for name in body.keys() & {"temperature", "top_p", "stop"}:
        yield name, f"Unsupported parameter: '{name}' is not supported with this model."


def _type_flaws(value, kind, place):
    for name in value.keys() - get_type_hints(kind).keys():
        yield f"{place}.{name}", f"Unknown parameter: '{place}.{name}'."
    try:
        for member in _adapter(kind).validate_python(value).values():
            if hasattr(member, "__next__"):  # pydantic checks an Iterable only as it is read
                list(member)
    except ValidationError as error:
        yield place, f"Invalid value: {error}"

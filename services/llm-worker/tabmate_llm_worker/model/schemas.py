"""Tools as providers accept them. One flaw in one schema makes OpenAI refuse the whole request."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import orjson
import structlog

log = structlog.get_logger()

Declaration = Mapping[str, Any]
Schema = dict[str, Any]

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BRANCHES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_BRANCHES, "enum", "const", "not", "if", "then", "else", "$ref")
_HOLD_A_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_HOLD_A_LIST = (*_BRANCHES, "prefixItems")
_HOLD_A_MAP = ("properties", "patternProperties", "$defs", "definitions")

_ABOUT_A_DECLARATION = re.compile(r"schema|parameters|\.name\b|\.description\b", re.IGNORECASE)
# Gemini puts every function under tools[0]. Anthropic writes tools.3, and OpenAI tools[3].
_POSITIONS = (re.compile(r"function_declarations\[(\d{1,4})"), re.compile(r"\btools[\[./](\d{1,4})"))


def acceptable(tools: Sequence[Declaration]) -> list[Declaration]:
    """A repair only ever loosens a schema. The tool still checks the arguments that it gets."""
    repaired = []
    for tool in tools:
        try:
            repaired.append(_acceptable(orjson.dumps(tool)))
        except (orjson.JSONEncodeError, RecursionError):
            log.warning("A tool is left out, since its schema cannot be sent.", tool=name_of(tool))
    return repaired


def with_short_description(tool: Declaration) -> Declaration:
    """Cut to the length that older OpenAI and Azure deployments take."""
    return {**tool, "function": {**tool["function"], "description": tool["function"]["description"][:1024]}}


def name_of(tool: Declaration) -> str:
    return str(tool["function"]["name"])


def refused_tool(complaint: str, sent: Sequence[Declaration]) -> str | None:
    """The tool whose declaration this refusal is about."""
    if not _ABOUT_A_DECLARATION.search(complaint):
        return None
    names = [name_of(tool) for tool in sent]
    for pattern in _POSITIONS:
        position = pattern.search(complaint)
        if position and int(position[1]) < len(names):
            return names[int(position[1])]
    named = re.findall(r"(?:function|tool)[\s:'\"`\\]{1,4}([\w-]+)", complaint, re.IGNORECASE)
    return next((name for name in named if name in names), None)


@lru_cache(maxsize=512)
def _acceptable(encoded: bytes) -> Declaration:
    tool: dict[str, Any] = orjson.loads(encoded)
    schema = _repaired(tool["function"].get("parameters"))
    properties, required = _arguments(schema, root=schema)
    top = {key: value for key, value in schema.items() if key not in (*_NOT_AT_THE_TOP, "required")}
    top |= {"type": "object", "properties": properties}
    if required:
        top["required"] = [name for name in properties if name in required]
    tool["function"]["parameters"] = top
    return tool


def _repaired(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        return {}
    repaired: Schema = {}
    for key, value in schema.items():
        if key == "items" and isinstance(value, list):  # a tuple, as older drafts write it
            repaired[key] = _any_of([_repaired(one) for one in value])
        elif key == "additionalProperties" and isinstance(value, bool):
            repaired[key] = value
        elif key in _HOLD_A_SCHEMA:
            repaired[key] = _repaired(value)
        elif key in _HOLD_A_LIST:
            if value and isinstance(value, list):
                repaired[key] = [_repaired(one) for one in value]
        elif key in _HOLD_A_MAP:
            if isinstance(value, dict):
                repaired[key] = {name: _repaired(one) for name, one in value.items()}
        elif _is_valid(key, value):
            repaired[key] = value
    if "array" in _as_list(repaired.get("type")) and "items" not in repaired:
        repaired["items"] = _any_of(repaired.get("prefixItems", []))
    return repaired


def _is_valid(key: str, value: Any) -> bool:
    match key:
        case "$schema":  # Gemini refuses it
            return False
        case "type":
            return bool(value) and all(one in _TYPES for one in _as_list(value))
        case "required":
            return isinstance(value, list) and all(isinstance(name, str) for name in value)
        case "enum":
            return isinstance(value, list) and bool(value)
        case "exclusiveMinimum" | "exclusiveMaximum":  # a flag in older drafts
            return isinstance(value, int | float) and not isinstance(value, bool)
        case "default" | "const":
            return True
    return value is not None


def _arguments(schema: Schema, root: Schema, followed: tuple[str, ...] = ()) -> tuple[dict[str, Schema], set[str]]:
    """The properties of an object and of all its branches, and the names that every branch requires."""
    found = [(schema.get("properties", {}), set(schema.get("required", ())))]
    reference = str(schema.get("$ref", ""))
    if reference and reference not in followed:
        found.append(_arguments(_referred_to(reference, root), root, (*followed, reference)))
    for keyword in _BRANCHES:
        branches = [_arguments(branch, root, followed) for branch in schema.get(keyword, ())]
        if keyword == "allOf":
            found += branches
        elif branches:
            required_by_all = set.intersection(*(required for _, required in branches))
            found += [(properties, required_by_all) for properties, _ in branches]

    variants: dict[str, list[Schema]] = {}
    for properties, _ in found:
        for name, variant in properties.items():
            variants.setdefault(name, []).append(variant)
    merged = {name: _any_of(schemas) for name, schemas in variants.items()}
    return merged, set().union(*(required for _, required in found))


def _referred_to(reference: str, root: Schema) -> Schema:
    section, _, name = reference.removeprefix("#/").partition("/")
    referred: Schema = root.get(section, {}).get(name, {}) if section in _HOLD_A_MAP else {}
    return referred


def _any_of(schemas: Sequence[Schema]) -> Schema:
    distinct = [schema for at, schema in enumerate(schemas) if schema not in schemas[:at]]
    if len(distinct) > 1:
        return {"anyOf": distinct}
    return distinct[0] if distinct else {}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]

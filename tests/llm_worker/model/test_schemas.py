import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate_llm_worker.model.schemas import acceptable
from tests.support.openai_rules import schema_flaw

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def declared(schema):
    return {"type": "function", "function": {"name": "t", "description": "", "parameters": schema}}


def repaired(schema):
    [tool] = acceptable([declared(schema)])
    return tool["function"]["parameters"]


def taking(**properties):
    return {"type": "object", "properties": properties}


def test_a_sound_schema_is_sent_as_it_is():
    tricky = taking(type=TEXT, items={"type": "array", "items": NUMBER, "default": None}, anyOf={"enum": [1]})
    schema = {**tricky, "required": ["type"], "additionalProperties": False}
    assert repaired(schema) == schema


@pytest.mark.parametrize(
    ("flawed", "sent"),
    [
        ({"type": "object", "$schema": "draft-07"}, taking()),
        (taking(ids={"type": ["array", "null"]}), taking(ids={"type": ["array", "null"], "items": {}})),
        (
            taking(pair={"type": "array", "items": [TEXT, NUMBER]}),
            taking(pair={"type": "array", "items": {"anyOf": [TEXT, NUMBER]}}),
        ),
        (taking(name={**TEXT, "required": True, "description": None}), taking(name=TEXT)),
        (
            {
                "anyOf": [
                    {**taking(shop=TEXT, id=NUMBER), "required": ["shop", "id"]},
                    {**taking(shop=TEXT, id=TEXT), "required": ["shop"]},
                ]
            },
            {**taking(shop=TEXT, id={"anyOf": [NUMBER, TEXT]}), "required": ["shop"]},
        ),
        (
            {"allOf": [{"$ref": "#/$defs/Order"}], "$defs": {"Order": taking(id=NUMBER)}},
            {**taking(id=NUMBER), "$defs": {"Order": taking(id=NUMBER)}},
        ),
    ],
)
def test_a_flawed_schema_keeps_its_arguments(flawed, sent):
    assert repaired(flawed) == sent


def test_a_schema_that_cannot_be_sent_costs_only_its_tool():
    assert acceptable([declared(taking(n={"maximum": 10**30})), declared(taking())]) == [declared(taking())]


KEYS = st.sampled_from(["type", "items", "anyOf", "allOf", "oneOf", "required", "$ref", "not", "prefixItems"])
LEAVES = st.sampled_from([None, True, 1, "array", "object", "#/$defs/a", "#"])
NONSENSE = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=8
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.dictionaries(KEYS, NONSENSE, max_size=3), NONSENSE)
def test_any_schema_becomes_one_that_openai_takes(top, inner):
    assert schema_flaw(repaired({**top, "properties": {"a": inner}, "$defs": {"a": inner}})) is None

"""Changing a query that a class inherits, by overriding the method that builds it."""

from collections.abc import Callable
from functools import partial

import libcst as cst
from libcst import matchers

from tabmate.analysis.fix.sources import Edits, Source, Unwritable
from tabmate.analysis.row_loops import Place

Edit = Callable[[cst.BaseExpression], cst.BaseExpression]

_PASS = matchers.SimpleStatementLine([matchers.Pass()])
_DECORATOR_LINES = 20


def write(source: Source, place: Place, edit: Edit, edits: Edits) -> cst.ClassDef:
    """`edit` is given the call of the inherited method. Returns the class."""
    # Python gives a class the line of its first decorator, and LibCST that of its name.
    for line in range(place.line, place.line + _DECORATOR_LINES):
        for node in source.on_line(line):
            is_it = isinstance(node, cst.ClassDef) and node.name.value == place.function
            if is_it and isinstance(node, cst.ClassDef) and isinstance(node.body, cst.IndentedBlock):
                edits.replacements.append((node, partial(_overriding, place, edit)))
                return node
    raise Unwritable("its class was not found on that line")


def _overriding(place: Place, edit: Edit, heir: cst.ClassDef) -> cst.ClassDef:
    """The class has no such method of its own, unless another change has just given it one."""
    statements = [one for one in heir.body.body if not matchers.matches(one, _PASS)]
    if not statements or not matchers.matches(statements[-1], matchers.FunctionDef(matchers.Name(place.method))):
        taken, passed = ", ".join(("self", *place.parameters)), ", ".join(place.parameters)
        method = cst.parse_statement(f"def {place.method}({taken}):\n    return super().{place.method}({passed})\n")
        statements.append(method.with_changes(leading_lines=[cst.EmptyLine(indent=False)] if statements else []))
    [returned] = matchers.findall(statements[-1], matchers.Return())
    assert isinstance(returned, cst.Return)
    assert returned.value
    method_now = statements[-1].deep_replace(returned.value, edit(returned.value))
    return heir.with_changes(body=heir.body.with_changes(body=[*statements[:-1], method_now]))

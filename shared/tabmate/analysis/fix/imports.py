"""Adding imports to a file, where a linter that sorts them expects each name."""

from collections.abc import Collection

import libcst as cst
from libcst import matchers
from libcst.codemod import CodemodContext
from libcst.codemod.visitors import AddImportsVisitor
from libcst.helpers import get_full_name_for_node


def with_imports(module: cst.Module, imports: Collection[tuple[str, str]]) -> cst.Module:
    """`imports` are pairs of a module and a name."""
    if not imports:
        return module
    context = CodemodContext()
    for package, name in sorted(imports):
        AddImportsVisitor.add_needed_import(context, package, name)
    module = module.visit(AddImportsVisitor(context))
    body = [
        line.with_changes(body=[_in_order(line.body[0], imports), *line.body[1:]])
        if isinstance(line, cst.SimpleStatementLine) and isinstance(line.body[0], cst.ImportFrom)
        else line
        for line in module.body
    ]
    return module.with_changes(body=body)


def _in_order(statement: cst.ImportFrom, imports: Collection[tuple[str, str]]) -> cst.ImportFrom:
    """LibCST puts new names first. They are moved only where the others are sorted, and no comment could be parted."""
    if isinstance(statement.names, cst.ImportStar) or statement.module is None:
        return statement
    package = get_full_name_for_node(statement.module)
    old = [alias for alias in statement.names if (package, alias.evaluated_name) not in imports]
    if old != sorted(old, key=_order) or matchers.findall(statement, matchers.Comment()):
        return statement
    between = old[0].comma if len(old) > 1 else cst.MaybeSentinel.DEFAULT
    commas = [*[between] * (len(statement.names) - 1), statement.names[-1].comma]
    names = zip(sorted(statement.names, key=_order), commas, strict=True)
    is_new = len(old) < len(statement.names)
    return (
        statement.with_changes(names=[one.with_changes(comma=comma) for one, comma in names]) if is_new else statement
    )


def _order(alias: cst.ImportAlias) -> tuple[bool, bool, str]:
    """As isort and ruff have it: constants, then classes, then the rest."""
    name = alias.evaluated_name
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()

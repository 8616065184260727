"""Writing a change in SQLAlchemy's words."""

import re
from functools import partial

import libcst as cst

from tabmate.analysis.fix import chains, overrides
from tabmate.analysis.fix.chains import method_of, receiver_of
from tabmate.analysis.fix.sources import Edits, Source
from tabmate.analysis.remedies.loading import Loading

_GIVES_A_STATEMENT = frozenset({
    "where", "filter", "filter_by", "join", "outerjoin", "order_by", "group_by", "having", "distinct", "options",
    "select_from", "limit", "offset",
})  # fmt: skip
_RUNS_THE_QUERY = frozenset({
    "all", "first", "one", "one_or_none", "scalar", "paginate", "first_or_404", "one_or_404", "get", "get_or_404",
    "union", "union_all",
})  # fmt: skip
_GETS_BY_KEY = frozenset({"get", "get_one", "get_or_404"})
_LOADER = re.compile(r"\w+(?=\()")


def find(source: Source, loading: Loading) -> cst.BaseExpression:
    def looks_right(node: cst.CSTNode) -> bool:
        if loading.place.form == "caller":
            return isinstance(node, cst.Call)
        is_a_models_query = isinstance(node, cst.Attribute) and node.attr.value == "query"
        return is_a_models_query or method_of(node) in ("select", "query") or _gets_by_key(node)

    return source.expression_at(loading.place, looks_right)


def write(source: Source, loading: Loading, edits: Edits) -> None:
    options = loading.options
    with_options = partial(chains.extended, method="options", arguments=options)
    node: cst.CSTNode
    if loading.place.form == "class":
        node = overrides.write(source, loading.place, with_options, edits)
    elif _gets_by_key(node := find(source, loading)):
        edits.replacements.append((node, lambda call: chains.with_arguments(call, [f"options=[{', '.join(options)}]"])))
    else:
        receiver = receiver_of(node) if method_of(node) in _RUNS_THE_QUERY else None
        edits.replacements.append((receiver or source.end_of_chain(node, _GIVES_A_STATEMENT), with_options))

    names = {("sqlalchemy.orm", loader[0]) for option in options if (loader := _LOADER.match(option))}
    names |= {(step.module, step.model) for path in (*loading.relations, *loading.fields) for step in path}
    edits.imports += [(module, name) for module, name in names if source.lacks(name, node)]


def _gets_by_key(node: cst.CSTNode) -> bool:
    """`session.get(Post, key)`, as against `Post.query.get(key)`."""
    return method_of(node) in _GETS_BY_KEY and isinstance(node, cst.Call) and len(node.args) > 1

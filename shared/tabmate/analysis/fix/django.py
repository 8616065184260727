"""Writing a change in Django's words."""

from collections.abc import Sequence
from functools import partial

import libcst as cst
from libcst import matchers

from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.fix import chains, overrides
from tabmate.analysis.fix.chains import links, method_of, receiver_of
from tabmate.analysis.fix.sources import Edits, Source, Unwritable
from tabmate.analysis.remedies.loading import Count, Loading

_GIVES_A_QUERYSET = frozenset({
    "all", "filter", "exclude", "annotate", "alias", "order_by", "reverse", "distinct", "select_related",
    "prefetch_related", "extra", "only", "defer", "using", "select_for_update",
})  # fmt: skip
_RUNS_THE_QUERY = frozenset({
    "get", "first", "last", "latest", "earliest", "in_bulk", "iterator", "aget", "afirst", "alast", "alatest",
    "aearliest", "ain_bulk", "aiterator", "get_or_create", "update_or_create", "union", "intersection",
    "difference",
})  # fmt: skip
_SHORTCUTS = frozenset({"get_object_or_404", "get_list_or_404", "aget_object_or_404", "aget_list_or_404"})
_KNOWN = _GIVES_A_QUERYSET | _RUNS_THE_QUERY | _SHORTCUTS | {"get_queryset", "prefetch_related_objects"}
_ROWS_AT_A_TIME = "chunk_size=2000"  # Django's own default, which `iterator` must be given once it has to prefetch


def find(source: Source, loading: Loading) -> cst.BaseExpression:
    def looks_right(node: cst.CSTNode) -> bool:
        return isinstance(node, cst.Call) if loading.place.form == "caller" else method_of(node) in _KNOWN

    return source.expression_at(loading.place, looks_right)


def write(source: Source, loading: Loading, counted_at: Sequence[CallSite], edits: Edits) -> None:
    strings = partial(_strings, source.quote)
    if loading.place.form == "class":
        if loading.counts:
            raise Unwritable("the count is read too far from its query to be an annotation")
        overrides.write(source, loading.place, partial(_loaded, source, loading), edits)
        return
    node = find(source, loading)
    if loading.place.form == "prefetch_call":
        edits.replacements.append((node, lambda call: chains.with_arguments(call, strings(loading.prefetched))))
        return
    queryset = _queryset_in(source, node)
    if isinstance(queryset, cst.Name | cst.Attribute) and method_of(node) in _SHORTCUTS and _is_a_model(queryset):
        edits.replacements.append((queryset, partial(_with_manager, loading.place.method)))
    edits.replacements.append((queryset, partial(_loaded, source, loading)))
    iterator = source.end_of_chain(queryset, frozenset({"iterator"}))
    if loading.prefetched and isinstance(iterator, cst.Call) and iterator is not queryset and not iterator.args:
        edits.replacements.append((iterator, lambda call: chains.with_arguments(call, [_ROWS_AT_A_TIME])))
    for count in loading.counts:
        for call in _counting_calls(source, queryset, count, counted_at):
            edits.replacements.append((call, partial(_annotation_read, count)))
    if loading.counts and source.lacks("Count", queryset):
        edits.imports.append(("django.db.models", "Count"))


def _queryset_in(source: Source, node: cst.BaseExpression) -> cst.BaseExpression:
    """The last point at which the expression is still a queryset that can be added to."""
    method, receiver = method_of(node), receiver_of(node)
    if method in _SHORTCUTS and isinstance(node, cst.Call) and node.args:
        return node.args[0].value
    if method in _RUNS_THE_QUERY and receiver:
        return receiver
    return source.end_of_chain(node, _GIVES_A_QUERYSET)


def _is_a_model(node: cst.Name | cst.Attribute) -> bool:
    return (node.value if isinstance(node, cst.Name) else node.attr.value)[0].isupper()


def _with_manager(manager: str, model: cst.BaseExpression) -> cst.BaseExpression:
    """Once, though several changes may ask for it."""
    name = manager if manager.isidentifier() else "_default_manager"
    return model if isinstance(model, cst.Call) else cst.Attribute(model, cst.Name(name))


def _loaded(source: Source, loading: Loading, chain: cst.BaseExpression) -> cst.BaseExpression:
    strings = partial(_strings, source.quote)
    if loading.fields:
        limit = next((call for call in links(chain) if method_of(call) == loading.place.form), None)
        if limit is None:
            raise Unwritable("the fields are not limited by this expression")
        edit = chains.with_arguments if loading.place.form == "only" else chains.without_arguments
        chain = chains.replaced(chain, limit, edit(limit, strings(loading.undeferred)))
    chain = chains.extended(chain, "select_related", strings(loading.joined))
    chain = chains.extended(chain, "prefetch_related", strings(loading.prefetched))
    if loading.counts:
        chain = chains.extended(chain, "annotate", [one.argument.replace('"', source.quote) for one in loading.counts])
        chain = chains.extended(chain, "order_by", strings(loading.counts[0].annotation.order))
    return chain


def _counting_calls(
    source: Source, queryset: cst.CSTNode, count: Count, counted_at: Sequence[CallSite]
) -> list[cst.CSTNode]:
    """`row.relation.count()`, where it can get its rows from no query but this one: elsewhere they lack the count."""
    block = next((one for one in source.ancestors(queryset) if isinstance(one, cst.IndentedBlock)), None)
    relation = matchers.Attribute(attr=matchers.Name(count.relation))
    rows = relation | matchers.Call(matchers.Attribute(relation, matchers.Name("all")))
    counting = matchers.Call(matchers.Attribute(rows, matchers.Name("count")), args=[])
    calls = [node for site in counted_at for node in source.on_line(site.line or 0) if matchers.matches(node, counting)]
    is_near = calls and all(block in list(source.ancestors(call)) for call in calls)
    if not is_near or (block and source.is_replaced(queryset, block)):
        raise Unwritable("the count is read too far from its query to be an annotation")
    return list(dict.fromkeys(calls))


def _annotation_read(count: Count, call: cst.BaseExpression) -> cst.BaseExpression:
    relation = receiver_of(call)
    if relation is None:  # another change has replaced it already
        return call
    relation = receiver_of(relation) or relation  # without `.all()`
    return relation.with_changes(attr=cst.Name(count.name), lpar=call.lpar, rpar=call.rpar)


def _strings(quote: str, names: Sequence[str]) -> list[str]:
    return [f"{quote}{name}{quote}" for name in names]

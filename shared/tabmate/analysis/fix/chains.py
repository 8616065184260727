"""Edits to a chain of calls, such as `Book.objects.filter(…).order_by(…)`, that keep its layout."""

from collections.abc import Sequence
from typing import cast

import libcst as cst

_SAME_LINE = cst.SimpleWhitespace("")


def method_of(node: cst.CSTNode | None) -> str:
    """The name that a call calls, whether as `name(…)` or as `thing.name(…)`."""
    function = node.func if isinstance(node, cst.Call) else None
    if isinstance(function, cst.Attribute):
        return function.attr.value
    return function.value if isinstance(function, cst.Name) else ""


def receiver_of(node: cst.CSTNode) -> cst.BaseExpression | None:
    """`thing`, of `thing.name(…)`."""
    return node.func.value if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) else None


def links(chain: cst.BaseExpression) -> list[cst.Call]:
    """Its calls, the last first."""
    calls = []
    node: cst.BaseExpression | None = chain
    while isinstance(node, cst.Call):
        calls.append(node)
        node = receiver_of(node)
    return calls


def extended(chain: cst.BaseExpression, method: str, arguments: Sequence[str]) -> cst.BaseExpression:
    """With these arguments added to the chain's own call of the method, or else with such a call at its end."""
    if not arguments:
        return chain
    for call in links(chain):
        # With no argument, or with None, these methods mean something else.
        if method_of(call) == method and call.args and not any(_is_none(one.value) for one in call.args):
            return replaced(chain, call, with_arguments(call, arguments))
    if isinstance(chain, cst.Call) and method_of(chain) == "all" and not chain.args:  # it adds nothing now
        return chain.with_changes(func=chain.func.with_changes(attr=cst.Name(method)), args=_parsed(arguments))
    return appended(chain, method, arguments)


def appended(chain: cst.BaseExpression, method: str, arguments: Sequence[str]) -> cst.BaseExpression:
    """On a line of its own if the call before it has one."""
    last = chain.func if isinstance(chain, cst.Call) else None
    dot = last.dot if isinstance(last, cst.Attribute) else cst.Dot()
    if isinstance(dot.whitespace_before, cst.ParenthesizedWhitespace):
        uncommented = dot.whitespace_before.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
        dot = dot.with_changes(whitespace_before=uncommented)
    function = cst.Attribute(chain.with_changes(lpar=[], rpar=[]), cst.Name(method), dot)
    return cst.Call(function, _parsed(arguments), lpar=chain.lpar, rpar=chain.rpar)


def with_arguments(call: cst.Call, arguments: Sequence[str]) -> cst.Call:
    """Those that it has already are not repeated. If it has one to a line, so do the new ones."""
    present = {_text(one) for one in call.args}
    new = [one for one in _parsed(arguments) if _text(one) not in present]
    if not new or not call.args:
        return call.with_changes(args=[*call.args, *new])
    *others, last = call.args
    between = others[-1].comma if others else cst.Comma(whitespace_after=call.whitespace_before_args)
    space = between.whitespace_after if isinstance(between, cst.Comma) else _SAME_LINE
    if not isinstance(space, cst.ParenthesizedWhitespace) or not isinstance(last.comma, cst.Comma):
        space = cst.SimpleWhitespace(" ")
    else:
        space = space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
    comma, end, after_last = cst.Comma(whitespace_after=space), last.comma, space
    if isinstance(end, cst.Comma) and isinstance(end.whitespace_after, cst.ParenthesizedWhitespace):
        # A comment after the last argument stays beside it.
        ending = end.whitespace_after
        if isinstance(space, cst.ParenthesizedWhitespace):
            after_last = space.with_changes(first_line=ending.first_line)
            end = end.with_changes(whitespace_after=ending.with_changes(first_line=cst.TrailingWhitespace()))
    added = [one.with_changes(comma=comma) for one in new[:-1]]
    added.append(new[-1].with_changes(comma=end, whitespace_after_arg=last.whitespace_after_arg))
    last = last.with_changes(comma=cst.Comma(whitespace_after=after_last), whitespace_after_arg=_SAME_LINE)
    return call.with_changes(args=[*others, last, *added])


def without_arguments(call: cst.Call, arguments: Sequence[str]) -> cst.BaseExpression:
    """Without the call itself, if none is left."""
    unwanted = {_text(one) for one in _parsed(arguments)}
    kept = [one for one in call.args if _text(one) not in unwanted]
    receiver = receiver_of(call)
    if kept or receiver is None:
        last = [one.with_changes(comma=call.args[-1].comma) for one in kept[-1:]]
        return call.with_changes(args=[*kept[:-1], *last])
    if isinstance(receiver, cst.Call):
        return receiver.with_changes(lpar=call.lpar, rpar=call.rpar)
    return call.with_changes(func=call.func.with_changes(attr=cst.Name("all")), args=[])


def replaced(chain: cst.BaseExpression, old: cst.CSTNode, new: cst.CSTNode) -> cst.BaseExpression:
    return cast(cst.BaseExpression, chain.deep_replace(old, new))


def _parsed(arguments: Sequence[str]) -> Sequence[cst.Arg]:
    return cst.ensure_type(cst.parse_expression(f"f({', '.join(arguments)})"), cst.Call).args


def _text(argument: cst.Arg) -> str:
    keyword = argument.keyword.value if argument.keyword else ""
    return keyword or cst.Module([]).code_for_node(argument.value).replace("'", '"')


def _is_none(node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Name) and node.value == "None"

"""One file of the app: finding the places that the probe recorded, and making edits to them all at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import libcst as cst
from libcst import matchers
from libcst.metadata import ParentNodeProvider, PositionProvider, ScopeProvider

from tabmate.analysis.fix.chains import links, method_of, receiver_of
from tabmate.analysis.fix.imports import with_imports
from tabmate.analysis.row_loops import Place


class Unwritable(Exception):
    """Why a change cannot be written, as a clause."""


@dataclass
class Edits:
    replacements: list[tuple[cst.CSTNode, Callable[[Any], cst.CSTNode]]] = field(default_factory=list)
    imports: list[tuple[str, str]] = field(default_factory=list)  # module and name


class Source:
    def __init__(self, content: bytes) -> None:
        try:
            self._wrapper = cst.MetadataWrapper(cst.parse_module(content))
        except (cst.ParserSyntaxError, SyntaxError, UnicodeDecodeError):
            raise Unwritable("its file cannot be parsed") from None
        self.module = self._wrapper.module
        self._positions = self._wrapper.resolve(PositionProvider)
        self._parents = self._wrapper.resolve(ParentNodeProvider)
        self._lines = self.module.code.replace("\r\n", "\n").split("\n")
        strings = [node.quote for node in self._positions if isinstance(node, cst.SimpleString)]
        self.quote = "'" if strings.count("'") > strings.count('"') else '"'

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(node)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while parent := self.parent(node):
            yield (node := parent)

    def on_line(self, line: int) -> list[cst.CSTNode]:
        """The nodes that the line runs through."""
        return [node for node, at in self._positions.items() if at.start.line <= line <= at.end.line]

    def methods_at(self, line: int) -> set[str]:
        """The names that are called by the calls which the line runs through, and earlier in their chains."""
        return {method_of(link) for node in self.on_line(line) if isinstance(node, cst.Call) for link in links(node)}

    def expression_at(self, place: Place, looks_right: Callable[[cst.CSTNode], bool]) -> cst.BaseExpression:
        """Python 3.10 records no column. Then the line must hold just one chain that `looks_right`."""
        nodes = [node for node in self.on_line(place.line) if isinstance(node, cst.Call | cst.Attribute)]
        if place.end and place.end[0] <= len(self._lines):
            line, byte = place.end
            end = line, len(self._lines[line - 1].encode()[:byte].decode(errors="ignore"))
            found = [
                node for node in nodes if (self._positions[node].end.line, self._positions[node].end.column) == end
            ]
        else:
            found = [node for node in nodes if looks_right(node)]
            found = [node for node in found if not any(above in found for above in self.ancestors(node))]
        if len(found) != 1:
            raise Unwritable("the query is not an expression of its own on that line")
        return found[0]

    def end_of_chain(self, node: cst.BaseExpression, methods: frozenset[str]) -> cst.BaseExpression:
        """The last of the calls of these methods that follow the node."""
        while True:
            attribute = self.parent(node)
            call = attribute and self.parent(attribute)
            if not isinstance(call, cst.Call) or receiver_of(call) is not node or method_of(call) not in methods:
                return node
            node = call

    def is_returned(self, node: cst.BaseExpression) -> bool:
        """Whether its function returns it, at once or through one variable, perhaps after more calls on it."""
        statement = next((one for one in self.ancestors(node) if isinstance(one, cst.BaseSmallStatement)), None)
        if not any(part is node for part in _chain_of(getattr(statement, "value", None))):
            return False
        function = next((above for above in self.ancestors(node) if isinstance(above, cst.FunctionDef)), None)
        if isinstance(statement, cst.Return) or function is None:
            return function is not None
        target = (
            statement.targets[0].target if isinstance(statement, cst.Assign) else getattr(statement, "target", None)
        )
        returns = matchers.findall(function, matchers.Return())
        return isinstance(target, cst.Name) and any(
            matchers.findall(one, matchers.Name(target.value)) for one in returns
        )

    def is_replaced(self, node: cst.CSTNode, block: cst.CSTNode) -> bool:
        """Whether the variable that is given it may, in this block, hold something that is not made from it."""
        if any(isinstance(above, cst.IfExp | cst.BooleanOperation) for above in self.ancestors(node)):
            return True
        statement = next((one for one in self.ancestors(node) if isinstance(one, cst.Assign)), None)
        target = statement and statement.targets[0].target
        if not isinstance(target, cst.Name):
            return False
        name = matchers.Name(target.value)
        others = matchers.findall(block, matchers.Assign([matchers.AssignTarget(name)]))
        values = [one.value for one in others if isinstance(one, cst.Assign) and one is not statement]
        sliced = [value.value if isinstance(value, cst.Subscript) else value for value in values]
        return not all((start := _chain_of(value)[-1]) and matchers.matches(start, name) for value in sliced)

    def lacks(self, name: str, node: cst.CSTNode) -> bool:
        """Whether the name would have to be imported to be used there."""
        scope = self._wrapper.resolve(ScopeProvider)[node]
        return scope is None or name not in scope

    def edited(self, edits: Edits) -> bytes:
        by_node = defaultdict(list)
        for node, replace in edits.replacements:
            by_node[node].append(replace)

        class Editor(cst.CSTTransformer):
            def on_leave(self, original_node: Any, updated_node: Any) -> Any:
                for replace in by_node.get(original_node, ()):
                    updated_node = replace(updated_node)
                return updated_node

        return with_imports(self.module.visit(Editor()), set(edits.imports)).bytes


def _chain_of(value: object) -> list[cst.CSTNode | None]:
    calls = links(value) if isinstance(value, cst.BaseExpression) else []
    return [*calls, receiver_of(calls[-1])] if calls else [value] if isinstance(value, cst.CSTNode) else []

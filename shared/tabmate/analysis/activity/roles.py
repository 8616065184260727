"""What one span is: a query, a connection, a publish, a wait by design, a framework's plumbing.

Attributes of the semantic conventions decide wherever they exist. Names decide only where the conventions are silent.
"""

import re
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from tabmate.analysis.masking.statements import shape_of_statement
from tabmate.analysis.masking.text import plain, shape_of_url
from tabmate.analysis.report import SpanKind
from tabmate.analysis.spans import Span
from tabmate_probe.masking.statements import is_key_value


class Role(StrEnum):
    # Calls to another process. In a loop of several kinds, the earliest of these names it.
    MODEL = "model call"
    HTTP = "request"
    REMOTE = "call"
    PUBLISH = "message"
    QUERY = "query"
    CACHE = "cache call"
    HOUSEKEEPING = "command"  # a driver's own: transactions, settings, the next rows of a cursor

    CONNECT = "connection"  # taken from a pool, or opened
    WAIT = "wait"  # blocks by design, until there is something to say
    PLUMBING = "plumbing"  # runs beside the work, and is never its cause
    SKIPPED = "skipped"  # a call that its own side dropped, stopped on purpose or answered from memory
    WORK = "work"


CALLS = frozenset({Role.MODEL, Role.HTTP, Role.REMOTE, Role.PUBLISH, Role.QUERY, Role.CACHE, Role.HOUSEKEEPING})
DATA_CALLS = frozenset({Role.QUERY, Role.CACHE, Role.HOUSEKEEPING})


class Action(Struct, frozen=True, gc=False):
    role: Role
    shape: str  # what similar spans have in common: the statement without its literals, the address without its ids
    writes: bool = False
    vague: bool = False  # the shape says too little to tell one operation from another
    batch: bool = False  # it already handles many items at once
    opens: bool = False  # it makes a new connection


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_ONLY_A_METHOD = _pattern(r"(?:https?[ .]?)?(?:get|head|post|put|patch|delete|options|request|)")
_ID_IN_NAME = _pattern(r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?=[a-f]*\d)[\da-f]{8,}\b|(?<![a-z\d])\d+\b")
_ONE_ADDRESS_FOR_ALL = _pattern(r"/(?:graphql|gql|json-?rpc|rpc|soap)/?\Z|\Ahttps?://[^/]*/?\Z")

_WRITE = _pattern(
    r"\W*(?:insert\w*|update\w*|delete\w*|remove|save|create\w*|merge|upsert|replace\w*|alter|drop|truncate|bulk\w*"
    r"|find\w*and\w+|put\w*|[hmp]?set\w*|h?del|unlink|h?incr\w*|decr\w*|p?expire\w*|[lr]push|[lr]pop|[szx]add|publish)\b"
)
_SHAPE_LENGTH = 4000  # a problem's id rests on its statement's shape, and so on this
_HOUSEKEEPING = _pattern(
    r"[\W_]*(?:begin|start transaction|commit|rollback|savepoint|release|set|reset|discard|deallocate|pragma|use|show"
    r"|fetch|close|listen|unlisten|select (?:quote|set_config|pg_advisory_unlock_all|last_insert_\w+|changes)\("
    r"|getmore|killcursors|endsessions|ismaster|hello|ping|sasl\w+|(?:commit|abort)transaction)(?:\b|(?<=\())|;?\Z"
)
# Go's and PHP's instrumentation records each step of running a statement, and asyncpg's each row of a cursor.
_STEP_OF_A_QUERY = _pattern(
    r"(?:.*(?:\.|::))?(?:prepare|rows|fetch(?:all)?|reset_session|begin_?(?:tx|transaction)|cursor:)(?: .*)?"
    r"|(?:mysqli(?:_stmt)?|pg(?:_send)?)(?:_|::)(?:prepare|begin_transaction|commit|rollback|get_result|convert)"
    r"|(?:pdostatement|mysqli_stmt|mysqli_result)(?:_|::)(?:fetch|bind|close|store_|next_?r|free|reset)\w*"
    r"|sql:(?:prepare|rows_\w+|last_insert_id|begin_transaction)"
)
_CACHE_HOUSEKEEPING = _pattern(r"(?:auth|hello|select|client|info|ping|quit|multi|exec|(?:un)?watch|[hsz]?scan)\b")
_BLOCKING = _pattern(
    r"(?:b[lr]pop\w*|blmove|b[lz]mpop|bzpop\w+|xread\w*|[ps]?subscribe|wait|waitfor \(receive)\b|.*\$changeStream"
)
_OPENING = _pattern(
    r"(?:tcp|tls|ipc|socket|pg|redis|sql\.connector)[ ._-]connect\b.*|dns[ .]lookup.*|tls client handshake.*"
    r"|http (?:connect|connection_setup)\b.*|(?:pdo|mysqli)::(?:__construct|(?:real_)?connect)"
    r"|mysqli_(?:real_)?connect|doctrine\\dbal\\driver::connect"
)
_CONNECTING = _pattern(
    r"(?:.*[ .:_-])?(?:connect|get_?connection|open_?connection|wait_for_connection.*)"
    r"|.*(?:pool|connection|db|sql|pgx)\w*[ .:_-](?:acquire|checkout|get|open|wait|lease|borrow)"
    r"|(?:acquire|checkout)[ ._-]?connection|prisma:engine:connection"
)
_QUERY_CACHE_HIT = re.compile(r"CACHE(?: [A-Z][\w:]* [A-Z][a-z]+\??)?")  # as Rails names one: `CACHE User Load`
_ASGI_MESSAGE = re.compile(r" (?:http|websocket) (?:send|receive)\Z")
# These are marked as clients, though all that they do is queue a key in the same process.
_IN_PROCESS = _pattern(r"dataloader\b")
_AGENT_STEPS = {"invoke_agent", "create_agent", "execute_tool", "invoke_workflow"}
_SETTLING = {"settle", "ack", "nack", "commit"}
_DOCUMENT_STORES = {"mongodb", "mongoose"}
_BATCH_VALUES = 100
_BATCH_OPERATIONS = 10
_JDBC_RESULTS = ("result-set", "generated-keys")


def action_of(span: Span, is_leaf: bool) -> Action:
    return _action(span.name, span.kind, span.statement, is_leaf, tuple(span.attributes.items()))


def as_it_ended(span: Span, action: Action) -> Action:
    """The action of a span that has a response or a failure, either of which may change what it was."""
    if transfer := span.transfer:
        if transfer.stopped:
            return Action(Role.SKIPPED, action.shape)
        if transfer.mime_type == "text/event-stream":
            return Action(Role.WAIT, action.shape)
        return Action(Role.HOUSEKEEPING, action.shape) if span.follows else action
    if action.role in DATA_CALLS and _is_err_skip(span):
        return Action(Role.SKIPPED, action.shape)
    if action.role is Role.PLUMBING and "data_source" in span.attributes:  # no connection could be had
        return Action(Role.CONNECT, action.shape)
    return action


def _is_err_skip(span: Span) -> bool:
    """Whether a Go driver asked `database/sql` to prepare the statement first, and sent nothing."""
    said = f"{span.error} {span.raised and span.raised.message} {span.attributes.get('error_type')}"
    return "skip fast-path" in said or "driver.ErrSkip" in said


def label(span: Span) -> str:
    """What to call a span. HTTP instrumentation often names it just `GET`, with the address in an attribute."""
    return _label(span.name, span.attributes)


def without_ids(name: str) -> str:
    return shape_of_url(name) if "/" in name else _ID_IN_NAME.sub("{id}", name)


def _label(name: str, attributes: dict[str, str]) -> str:
    address = attributes.get("route") or attributes.get("url")
    if address and _ONLY_A_METHOD.fullmatch(name):
        return f"{attributes.get('method') or name.upper()} {address}".strip()
    return name or "(unnamed)"


@lru_cache(maxsize=4096)
def _action(name: str, kind: SpanKind, statement: str, is_leaf: bool, pairs: tuple[tuple[str, str], ...]) -> Action:
    attributes = dict(pairs)
    shape = without_ids(_label(name, attributes))
    if "asgi_event" in attributes or (kind == "internal" and _ASGI_MESSAGE.search(name)):
        return Action(Role.PLUMBING, shape)
    if kind == "server" or _IN_PROCESS.match(name):
        return Action(Role.WORK, shape)
    if kind in ("consumer", "client") and _receives(name, attributes):
        return Action(Role.WAIT if is_leaf else Role.WORK, shape)
    if kind == "consumer" or attributes.get("message_operation") == "process":
        return Action(Role.WORK, shape)
    if attributes.get("message_operation") in _SETTLING:
        return Action(Role.HOUSEKEEPING, shape)
    if _is_from_the_query_cache(name, statement, attributes):
        return Action(Role.SKIPPED, shape_of_statement(statement) if statement else shape)
    if not statement and _is_held_open(name, kind, attributes):
        # Micrometer's spans last for as long as the app holds the connection or the result, whatever it does meanwhile.
        if not is_leaf:
            return Action(Role.WORK, shape)
        return Action(Role.PLUMBING if name == "connection" else Role.HOUSEKEEPING, shape)
    if _is_connection(name, kind, statement, attributes):
        return Action(Role.CONNECT, shape, opens=bool(_OPENING.fullmatch(name)))
    if statement or "system" in attributes or "data_source" in attributes:
        is_call = bool(statement) or kind == "client" or is_leaf
        return _data_action(name, statement, attributes) if is_call else Action(Role.WORK, shape)
    if "model" in attributes and attributes.get("model_operation") not in _AGENT_STEPS:
        return Action(Role.MODEL, shape)
    if kind == "producer" or (kind == "client" and "broker" in attributes):
        return Action(Role.PUBLISH, shape, writes=True)
    # Frameworks repeat the request's address on their own inner spans, which have children.
    has_a_peer = "peer" in attributes or ("url" in attributes and "route" not in attributes)
    if kind == "client" or (is_leaf and has_a_peer):
        return _remote_action(shape, attributes)
    return Action(Role.WORK, shape)


def _is_from_the_query_cache(name: str, statement: str, attributes: dict[str, str]) -> bool:
    """Whether the ORM answered from memory. A call to a cache server is a real call, whatever it is named."""
    system = attributes.get("system", "").lower()
    is_marked = "cached" in attributes or _QUERY_CACHE_HIT.fullmatch(name)
    return bool(is_marked and (statement or system)) and not is_key_value(statement, system)


def _is_held_open(name: str, kind: SpanKind, attributes: dict[str, str]) -> bool:
    """Whether it is Micrometer's span of a connection or a result. Not each of those names its data source."""
    is_jdbc = "data_source" in attributes or (kind == "client" and attributes.keys() <= {"peer"})
    return is_jdbc and name in ("connection", *_JDBC_RESULTS)


def _receives(name: str, attributes: dict[str, str]) -> bool:
    return attributes.get("message_operation") in ("receive", "poll") or name.endswith("ReceiveMessage")


def _is_connection(name: str, kind: SpanKind, statement: str, attributes: dict[str, str]) -> bool:
    if statement.lower() not in ("", "connect") or "rpc" in attributes or "graphql_field" in attributes:
        return False
    return kind != "producer" and "/" not in name and bool(_OPENING.fullmatch(name) or _CONNECTING.fullmatch(name))


def _data_action(name: str, statement: str, attributes: dict[str, str]) -> Action:
    system = attributes.get("system", "").lower()
    collection = attributes.get("collection", "")
    operation = attributes.get("operation", "")
    command = statement or operation or re.split(r"[.:]", name)[-1]
    shape = shape_of_statement(plain(statement, _SHAPE_LENGTH)) if statement else without_ids(name)
    if _BLOCKING.match(command):
        return Action(Role.WAIT, shape)
    if is_key_value(statement, system):
        role = Role.HOUSEKEEPING if _CACHE_HOUSEKEEPING.match(command) else Role.CACHE
        return Action(role, shape, writes=bool(_WRITE.match(command)))

    # Some drivers record only the command's name, or only its filter.
    is_bare = not statement or (" " not in statement and "{" not in statement)
    if system in _DOCUMENT_STORES or is_bare:
        command = operation or command
        parts = [part for part in (operation, collection) if part and part not in shape]
        shape = " ".join([shape, *parts] if is_bare else [*parts, shape])
    if _HOUSEKEEPING.match(command) or _STEP_OF_A_QUERY.fullmatch(name) or operation == "prepare":
        return Action(Role.HOUSEKEEPING, shape)
    return Action(
        Role.QUERY,
        shape,
        writes=bool(_WRITE.match(command)),
        vague=is_bare and not collection and "rpc" not in attributes,
        batch=_is_a_batch(statement, attributes.get("batch_size", "")),
    )


def _is_a_batch(statement: str, size: str) -> bool:
    has_many_values = len(statement) > 2 * _BATCH_VALUES and _count_values(statement) >= _BATCH_VALUES
    return has_many_values or (size.isdecimal() and int(size) >= _BATCH_OPERATIONS)


def _count_values(statement: str) -> int:
    return statement.count("?") + statement.count("%") + statement.count("$")


def _remote_action(shape: str, attributes: dict[str, str]) -> Action:
    address = attributes.get("route") or attributes.get("url", "")
    method = attributes.get("method", "").upper()
    if method == "OPTIONS":  # a browser's preflight, which its request cannot start without
        return Action(Role.HOUSEKEEPING, shape)
    is_event_stream = attributes.get("content_type", "").startswith("text/event-stream")
    if attributes.get("status") == "101" or address.startswith(("ws:", "wss:")) or is_event_stream:
        return Action(Role.WAIT, shape)
    if "/" not in address or "rpc" in attributes:
        return Action(Role.REMOTE, shape, vague=bool(_ONLY_A_METHOD.fullmatch(shape)))
    operation = attributes.get("graphql_operation", "")
    return Action(
        Role.HTTP,
        f"{method} {shape_of_url(address)} {operation}".strip(),
        writes=method in ("PUT", "PATCH", "DELETE"),
        vague=method == "POST" and not operation and bool(_ONE_ADDRESS_FOR_ALL.search(address)),
    )

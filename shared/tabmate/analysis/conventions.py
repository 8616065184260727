"""The attributes that are read, by meaning. Headers, bodies, bound parameters and an app's own fields never are."""

from tabmate_probe.masking.spans import ADDRESS_DIGEST, ROUTE, STATEMENT, SYSTEM, URL, VALUES_DIGEST

_JDBC_STATEMENT = ("jdbc.query[0]", "jdbc.query")  # Micrometer's, in Spring Boot

# Each meaning under its present name in the OpenTelemetry conventions, then under older and library-specific ones.
SYNONYMS = {
    # Databases
    "statement": (*STATEMENT, *_JDBC_STATEMENT),
    "system": SYSTEM,
    "database": ("db.namespace", "db.name"),
    "collection": (
        "db.collection.name",
        "db.mongodb.collection",
        "db.sql.table",
        "db.cassandra.table",
        "db.cosmosdb.container",
    ),
    "operation": ("db.operation.name", "db.operation"),
    "rows": ("db.response.returned_rows",),
    "batch_size": ("db.operation.batch.size",),
    "data_source": ("jdbc.datasource.name", "jdbc.datasource.driver", "jdbc.datasource.pool"),
    "cached": ("db.active_record.cached", "active_record.db.cached", "rails.db.cached", "db.cached", "cached"),
    # HTTP
    "method": ("http.request.method", "http.method"),
    "url": URL,
    "route": ROUTE,
    "status": ("http.response.status_code", "http.status_code"),
    "outcome": ("outcome",),  # Micrometer's, as is the next
    "outcome_status": ("status",),
    "content_type": ("http.response.header.content-type", "http.response.header.content_type"),
    "accept": ("http.request.header.accept",),
    "peer": ("service.peer.name", "peer.service", "server.address", "net.peer.name"),
    "asgi_event": ("asgi.event.type",),
    # Remote procedures and GraphQL
    "rpc": ("rpc.system.name", "rpc.system"),
    "rpc_status": ("rpc.status_code", "rpc.response.status_code", "rpc.grpc.status_code", "rpc.connect_rpc.error_code"),
    "graphql_operation": ("graphql.operation.name",),
    "graphql_type": ("graphql.operation.type",),
    "graphql_field": ("graphql.field.name", "graphql.path"),
    # Messaging
    "broker": ("messaging.system",),
    "destination": ("messaging.destination.template", "messaging.destination.name", "messaging.destination"),
    "message_operation": ("messaging.operation.type", "messaging.operation", "messaging.operation.name"),
    # Language models
    "model": ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "model_operation": ("gen_ai.operation.name", "llm.request.type"),
    "model_streams": ("gen_ai.request.stream", "llm.is_streaming"),
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    # Code
    "function": ("code.function.name", "code.function"),
    "namespace": ("code.namespace",),
    "file": ("code.file.path", "code.filepath"),
    "line": ("code.line.number", "code.lineno"),
    "call_stack": ("code.stacktrace",),
    "own_time": ("tabmate.own_time",),  # from the probe's sampler
    "built_file": ("tabmate.built_file",),  # one that the span names, and for which the probe found no source map
    "row_loop": ("tabmate.loop",),  # from the probe: see `row_loops`
    "whole": ("tabmate.whole",),  # from the probe: see `Span`
    "template": ("jinja2.template_name", "template.name", "django.template.name", "spring-webmvc.view.name"),
    "error_type": ("error.type",),
    # From the probe, in place of the values that it masked
    "values_digest": (VALUES_DIGEST,),
    "address_digest": (ADDRESS_DIGEST,),
    # Which code ran, and on what. Only digests and counts are kept: see `facts.py`.
    "version": ("service.version",),
    "revision": ("vcs.ref.head.revision", "vcs.repository.ref.revision", "git.commit.sha"),
    "query_string": ("url.query",),
    "app": ("tabmate.app",),
    "code_digests": ("tabmate.code",),
    "input_digest": ("tabmate.input",),
    "plan": ("tabmate.plan",),  # see `plans`
    "plan_digest": ("tabmate.plan.digest",),
    "rows_by_query": ("tabmate.rows",),
    "page_claims": ("tabmate.page.claims",),
    "test": ("test.case.name",),  # that made the request
    # Who asked. These stay out of reports.
    "user": ("enduser.id",),
    "session": ("session.id",),
    "client_address": ("client.address", "http.client_ip", "net.peer.ip", "network.peer.address", "net.sock.peer.addr"),
    "user_agent": ("user_agent.original", "http.user_agent"),
}
_OUTCOMES = {"INFORMATIONAL", "SUCCESS", "REDIRECTION", "CLIENT_ERROR", "SERVER_ERROR"}
_MEANINGS = {key: (meaning, rank) for meaning, keys in SYNONYMS.items() for rank, key in enumerate(keys)}

KNOWN_ATTRIBUTES = frozenset(_MEANINGS)
# What the probe may send. Of a query string the analysis reads only that there is one, and its values must stay behind.
# The others come from languages that have no probe, and would leave unmasked if an app used such a name itself.
PROBE_ATTRIBUTES = KNOWN_ATTRIBUTES - {*SYNONYMS["query_string"], *_JDBC_STATEMENT, "outcome", "status", "cached"}
# What a span takes over from the resource or process that recorded it.
INHERITED_ATTRIBUTES = tuple(key for meaning in ("user", "session", "version", "revision") for key in SYNONYMS[meaning])

# Where Jaeger and Zipkin keep the name of the instrumentation.
SCOPE_TAGS = ("otel.scope.name", "otel.library.name")


def by_meaning(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Of several names for one meaning, the newest counts."""
    values: dict[str, str] = {}
    ranks: dict[str, int] = {}
    for key, value in pairs:
        meaning, rank = _MEANINGS[key]
        if value and rank <= ranks.get(meaning, rank):
            values[meaning] = value
            ranks[meaning] = rank
    # An app may have fields of its own under these plain names, so each counts only in its library's company.
    outcome, status = values.pop("outcome", ""), values.pop("outcome_status", "")
    if outcome in _OUTCOMES and len(status) == 3 and status.isdecimal():
        values.setdefault("status", status)
    if values.pop("cached", "").lower() in ("true", "1") and values.keys() & {"statement", "system"}:
        values["cached"] = "true"
    return values

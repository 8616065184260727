"""The libraries that are traced: database drivers by the probe's own hooks, and the rest by stock instrumentation."""

import sys
from typing import NamedTuple

PRIVATE_COPY = "tabmate_opentelemetry"  # the name under which the command installs OpenTelemetry
OWN_HEADER = "tabmate-traceparent"  # for an app whose own OpenTelemetry has `traceparent`


class Database(NamedTuple):
    library: str  # that runs the query, as in "psycopg" or "sqlalchemy"
    system: str  # as in "postgresql"


class Library(NamedTuple):
    module: str  # what the app imports
    package: str  # after `opentelemetry-instrumentation-`
    instrumentor: str  # after `opentelemetry.instrumentation.`


LIBRARIES = [
    Library("aio_pika", "aio-pika", "aio_pika:AioPikaInstrumentor"),
    Library("aiohttp", "aiohttp-client", "aiohttp_client:AioHttpClientInstrumentor"),
    Library("aiohttp.web", "aiohttp-server", "aiohttp_server:AioHttpServerInstrumentor"),
    Library("aiokafka", "aiokafka", "aiokafka:AIOKafkaInstrumentor"),
    Library("aiopg", "aiopg", "aiopg:AiopgInstrumentor"),
    Library("asyncpg", "asyncpg", "asyncpg:AsyncPGInstrumentor"),
    Library("botocore.client", "botocore", "botocore:BotocoreInstrumentor"),
    Library("cassandra.cluster", "cassandra", "cassandra:CassandraInstrumentor"),
    Library("celery.app.base", "celery", "celery:CeleryInstrumentor"),
    Library("confluent_kafka", "confluent-kafka", "confluent_kafka:ConfluentKafkaInstrumentor"),
    Library("django.core.handlers.base", "django", ""),  # traced in `django_requests.py`
    Library("falcon", "falcon", "falcon:FalconInstrumentor"),
    Library("fastapi", "fastapi", ""),  # traced as the Starlette app that it is
    Library("flask", "flask", "flask:FlaskInstrumentor"),
    Library("grpc", "grpc", "grpc:GrpcInstrumentorClient"),
    Library("grpc", "grpc", "grpc:GrpcInstrumentorServer"),
    Library("httpx", "httpx", "httpx:HTTPXClientInstrumentor"),
    Library("httpx2", "httpx", "httpx:HTTPX2ClientInstrumentor"),
    Library("jinja2", "jinja2", "jinja2:Jinja2Instrumentor"),
    Library("kafka", "kafka-python", "kafka:KafkaInstrumentor"),
    Library("pika", "pika", "pika:PikaInstrumentor"),
    Library("pymemcache", "pymemcache", "pymemcache:PymemcacheInstrumentor"),
    Library("pymongo", "pymongo", "pymongo:PymongoInstrumentor"),
    Library("pyramid.config", "pyramid", "pyramid:PyramidInstrumentor"),
    Library("redis", "redis", "redis:RedisInstrumentor"),
    Library("requests", "requests", "requests:RequestsInstrumentor"),
    Library("starlette.applications", "starlette", "starlette:StarletteInstrumentor"),
    Library("tornado.web", "tornado", "tornado:TornadoInstrumentor"),
    Library("tortoise", "tortoiseorm", "tortoiseorm:TortoiseORMInstrumentor"),
    Library("urllib.request", "urllib", "urllib:URLLibInstrumentor"),
    Library("urllib3", "urllib3", "urllib3:URLLib3Instrumentor"),
]

# The modules that hold a driver's cursors. sqlite3, psycopg2 and SQLAlchemy have hooks of their own in `drivers.py`.
CURSOR_MODULES = {
    "psycopg": Database("psycopg", "postgresql"),
    "pymysql.cursors": Database("pymysql", "mysql"),
    "MySQLdb.cursors": Database("mysqlclient", "mysql"),
    "mysql.connector.cursor": Database("mysql", "mysql"),
    "mysql.connector.cursor_cext": Database("mysql", "mysql"),
    "mysql.connector.aio.cursor": Database("mysql", "mysql"),
}

_SERVERS = frozenset(("aiohttp.web", "celery", "django", "falcon", "flask", "pyramid", "starlette", "tornado"))
_SCOPES = {
    *(library.package.replace("-", "_").removesuffix("_python") for library in LIBRARIES),
    *(database.library for database in CURSOR_MODULES.values()),
    *("sqlite3", "psycopg2", "sqlalchemy", "dbapi"),
}


def serves_requests() -> bool:
    return not sys.modules.keys().isdisjoint(_SERVERS)


def is_traced_by_tabmate(scope: str) -> bool:
    """Whether the spans that the app's own OpenTelemetry makes in this scope say what Tabmate's own already do."""
    name = scope.removeprefix("opentelemetry.instrumentation.").partition(".")[0]
    return name in _SCOPES or (name in ("asgi", "wsgi") and serves_requests())

"""The libraries that are traced, each with its stock instrumentation."""

from typing import NamedTuple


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
    Library("django.core.handlers.base", "django", "django:DjangoInstrumentor"),
    Library("falcon", "falcon", "falcon:FalconInstrumentor"),
    Library("fastapi", "fastapi", "fastapi:FastAPIInstrumentor"),
    Library("flask", "flask", "flask:FlaskInstrumentor"),
    Library("grpc", "grpc", "grpc:GrpcInstrumentorClient"),
    Library("grpc", "grpc", "grpc:GrpcInstrumentorServer"),
    Library("httpx", "httpx", "httpx:HTTPXClientInstrumentor"),
    Library("httpx2", "httpx", "httpx:HTTPX2ClientInstrumentor"),
    Library("jinja2", "jinja2", "jinja2:Jinja2Instrumentor"),
    Library("kafka", "kafka-python", "kafka:KafkaInstrumentor"),
    Library("mysql.connector", "mysql", "mysql:MySQLInstrumentor"),
    Library("MySQLdb", "mysqlclient", "mysqlclient:MySQLClientInstrumentor"),
    Library("pika", "pika", "pika:PikaInstrumentor"),
    Library("psycopg", "psycopg", "psycopg:PsycopgInstrumentor"),
    Library("psycopg2", "psycopg2", "psycopg2:Psycopg2Instrumentor"),
    Library("pymemcache", "pymemcache", "pymemcache:PymemcacheInstrumentor"),
    Library("pymongo", "pymongo", "pymongo:PymongoInstrumentor"),
    Library("pymysql", "pymysql", "pymysql:PyMySQLInstrumentor"),
    Library("pyramid.config", "pyramid", "pyramid:PyramidInstrumentor"),
    Library("redis", "redis", "redis:RedisInstrumentor"),
    Library("requests", "requests", "requests:RequestsInstrumentor"),
    Library("sqlalchemy", "sqlalchemy", "sqlalchemy:SQLAlchemyInstrumentor"),
    Library("sqlite3", "sqlite3", "sqlite3:SQLite3Instrumentor"),
    Library("starlette.applications", "starlette", "starlette:StarletteInstrumentor"),
    Library("threading", "threading", "threading:ThreadingInstrumentor"),
    Library("tornado.web", "tornado", "tornado:TornadoInstrumentor"),
    Library("tortoise", "tortoiseorm", "tortoiseorm:TortoiseORMInstrumentor"),
    Library("urllib.request", "urllib", "urllib:URLLibInstrumentor"),
    Library("urllib3", "urllib3", "urllib3:URLLib3Instrumentor"),
]

"""Thin hooks on database drivers. The app holds the driver's own connections and cursors, and never a proxy.

A class that is written in Python gets its hook in place. One written in C cannot be changed, so the driver is asked,
through its own `factory` argument, for a subclass of the same name.
"""

import contextvars
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from tabmate_probe.auto.callers import as_caller, hide_hook
from tabmate_probe.auto.libraries import Database
from tabmate_probe.auto.queries import Query, begin, is_in_a_query
from tabmate_probe.faults import contained

__tracebackhide__ = True  # for pytest

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_HOOKED = "_tabmate_hooked"
_EXECUTES = ("execute", "executemany", "callproc")
_STATEMENT_NAMES = ("query", "operation", "sql", "procname")
_PARAMETER_NAMES = ("params", "vars", "args", "parameters")

Method = Callable[..., Any]

_cursor_classes: dict[type, type] = {}  # each with its hooked class


def trace_sqlite3(dbapi2: Any) -> None:
    """The subclasses also take their bases' names in the module, so `type(cursor) is sqlite3.Cursor` holds."""
    database = Database("sqlite3", "sqlite")
    cursors = _hooked_cursors(dbapi2.Cursor, database)
    make_cursor = dbapi2.Connection.cursor

    def cursor_hook(cursor: Method) -> Method:
        def hooked(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
            made = cursor(connection, *args, **kwargs) if args or kwargs else cursor(connection, cursors)
            if type(made) not in _cursor_classes:
                _hooked_cursors(type(made), database)
            return made

        return hooked

    def shortcut_hook(shortcut: Method) -> Method:
        """Since Python 3.11, `connection.execute(…)` makes its cursor in C, past the hook above."""

        def hooked(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return as_caller()(getattr(make_cursor(connection, cursors), shortcut.__name__), args, kwargs)
            except Exception as error:
                hide_hook(error)
                raise

        return hooked

    shortcuts = ("execute", "executemany", "executescript") if sys.version_info >= (3, 11) else ()
    connections = _hooked(dbapi2.Connection, {"cursor": cursor_hook, **dict.fromkeys(shortcuts, shortcut_hook)})
    connect = _with_factory(dbapi2.connect, 5, "factory", dbapi2.Connection, lambda _: connections)
    builtin = _Builtin(connect, "sqlite3")
    for module in (dbapi2, sys.modules["sqlite3"]):
        vars(module).update(connect=builtin, Connection=connections, Cursor=cursors)


def trace_psycopg2(psycopg2: Any) -> None:
    """As for sqlite3, the subclasses take their bases' names."""
    database = Database("psycopg2", "postgresql")
    extensions = psycopg2.extensions
    plain_cursors, plain_connections = extensions.cursor, extensions.connection

    def cursor_hook(cursor: Method) -> Method:
        def hooked(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
            # A `cursor` method that is written in Python may choose a class of its own.
            if len(args) < 2 and not inspect.isfunction(cursor):
                chosen = kwargs.get("cursor_factory") or connection.cursor_factory
                if chosen in (None, plain_cursors):
                    kwargs["cursor_factory"] = _hooked_cursors(plain_cursors, database)
            made = cursor(connection, *args, **kwargs)
            _hooked_cursors(type(made), database)
            return made

        return hooked

    connections = functools.cache(lambda base: _hooked(base, {"cursor": cursor_hook}))
    psycopg2._connect = _with_factory(psycopg2._connect, 1, "connection_factory", plain_connections, connections)
    extensions.cursor, extensions.connection = _hooked_cursors(plain_cursors, database), connections(plain_connections)


def trace_cursor_classes(database: Database, module: Any) -> None:
    """For a driver whose cursors are written in Python: each class of `module` that defines how to run a query."""
    for defined in list(vars(module).values()):
        if (
            isinstance(defined, type)
            and "Cursor" in defined.__name__
            and not vars(defined).keys().isdisjoint(_EXECUTES)
        ):
            _hooked_cursors(defined, database)


def trace_sqlalchemy(base: Any) -> None:
    """At the dialect, which serves every driver, and runs in the app's own thread even where the driver does not."""
    connect = base.Engine.connect  # not `__init__`, whose code `create_engine` reads to learn its options

    @functools.cache
    def hook_dialect(dialect: type) -> None:
        with contained("trace SQLAlchemy"):
            _hooked(dialect, dict.fromkeys(("do_execute", "do_executemany", "do_execute_no_params"), _dialect_hook))

    @functools.wraps(connect)
    def connect_hooked(engine: Any, /, *args: Any, **kwargs: Any) -> Any:
        hook_dialect(engine.dialect.__class__)
        wait = begin(_under_sqlalchemy(engine.name), None, "", None)
        try:
            connection = connect(engine, *args, **kwargs)
        except BaseException as error:
            if wait:
                wait.finish(error)
            raise
        if wait:
            wait.finish()
        return connection

    base.Engine.connect = connect_hooked


def carry_context_into_aiosqlite(aiosqlite: Any) -> None:
    """It runs all of a connection's queries on one thread, which would count them to the request that opened it."""
    execute = aiosqlite.Connection._execute

    @functools.wraps(execute)
    async def execute_in_context(connection: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        return await execute(connection, contextvars.copy_context().run, function, *args, **kwargs)

    aiosqlite.Connection._execute = execute_in_context


def _dialect_hook(execute: Method) -> Method:
    has_parameters = execute.__name__ != "do_execute_no_params"

    def hooked(dialect: Any, cursor: Any, statement: str, *args: Any, **kwargs: Any) -> Any:
        parameters, context = (*args, None, None)[:2] if has_parameters else (None, args[0] if args else None)
        query = begin(_under_sqlalchemy(dialect.name), cursor, statement, parameters, kwargs.get("context", context))
        try:
            result = execute(dialect, cursor, statement, *args, **kwargs)
        except BaseException as error:
            _failed(query, error)
            raise
        if query:
            query.finish()
        return result

    return hooked


@functools.cache
def _under_sqlalchemy(system: str) -> Database:
    return Database("sqlalchemy", system)


def _query_hook(database: Database, execute: Method) -> Method:
    def hooked(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_in_a_query():
            query = None
        elif len(args) > 1:
            query = begin(database, cursor, args[0], args[1])
        else:
            query = begin(database, cursor, *_statement_and_parameters(args, kwargs))
        try:
            result = as_caller()(execute, (cursor, *args), kwargs)
        except BaseException as error:
            _failed(query, error)
            raise
        if query:
            query.finish()
        return result

    async def hooked_async(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        query = begin(database, cursor, *_statement_and_parameters(args, kwargs))
        try:
            result = await execute(cursor, *args, **kwargs)
        except BaseException as error:
            _failed(query, error)
            raise
        if query:
            query.finish()
        return result

    return hooked_async if inspect.iscoroutinefunction(execute) else hooked


def _failed(query: Query | None, error: BaseException) -> None:
    if query:
        query.finish(error)
    if isinstance(error, Exception):
        hide_hook(error)


def _statement_and_parameters(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[object, object]:
    if len(args) > 1:
        return args[0], args[1]
    statement = args[0] if args else next((kwargs[name] for name in _STATEMENT_NAMES if name in kwargs), "")
    return statement, next((kwargs[name] for name in _PARAMETER_NAMES if name in kwargs), None) if kwargs else None


def _hooked_cursors(cursors: type, database: Database) -> type:
    if cursors not in _cursor_classes:
        _cursor_classes[cursors] = _hooked(cursors, dict.fromkeys(_EXECUTES, functools.partial(_query_hook, database)))
    return _cursor_classes[cursors]


def _hooked(base: type, hooks: dict[str, Callable[[Method], Method]]) -> type:
    """`base` with a hook around each of these methods that it has, or a subclass if it cannot be changed."""
    target = base
    if base.__flags__ & _IMMUTABLE_TYPE:
        names = {"__slots__": (), "__module__": base.__module__, "__doc__": base.__doc__}
        target = type(base.__name__, (base,), names)
    for name, hook in hooks.items():
        method: Any = inspect.getattr_static(base, name, None)
        if (inspect.isfunction(method) or inspect.ismethoddescriptor(method)) and not hasattr(method, _HOOKED):
            hooked = functools.wraps(method)(hook(method))
            setattr(hooked, _HOOKED, True)
            setattr(target, name, hooked)
    return target


class _Builtin:
    """Stands for a function that is written in C: it is no method in a class's body, and is pickled by its name."""

    __name__: str
    __wrapped__: Method

    def __init__(self, function: Method, module: str) -> None:
        functools.update_wrapper(self, function)
        self.__module__ = module

    @property
    def __call__(self) -> Method:  # a property, so that the call adds no frame
        return self.__wrapped__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"

    def __reduce__(self) -> str:
        return self.__name__


def _with_factory(connect: Method, position: int, name: str, default: type, hooked: Callable[[type], type]) -> Method:
    """`connect`, with the class that its argument `name` gives, or the default one, replaced by the hooked class."""

    @functools.wraps(connect)
    def connect_hooked(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= position and kwargs.get(name) in (None, default):
            kwargs[name] = hooked(default)
        try:
            connection = as_caller()(connect, args, kwargs)
        except Exception as error:
            hide_hook(error)
            raise
        if isinstance(connection, default) and type(connection) is not hooked(default):
            hooked(type(connection))
        return connection

    return connect_hooked

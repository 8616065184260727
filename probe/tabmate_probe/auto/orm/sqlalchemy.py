"""SQLAlchemy 1.4 to 2.1, sync and async, and so Flask-SQLAlchemy and SQLModel.

Its public events say what a statement loads and for which row. Only the line that builds a statement needs a wrapper.
"""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from tabmate_probe import faults
from tabmate_probe.auto.orm.origins import origin_at, origins_from, within_reach
from tabmate_probe.auto.orm.requests import OPTION, Running, current_rows, judge_queries
from tabmate_probe.auto.orm.results import Origin, Result, Step
from tabmate_probe.auto.orm.rows import Load, Rows
from tabmate_probe.sites import Project

VERSIONS = (1, 4), (2, 1)

_LIBRARIES = ("sqlalchemy.", "flask_sqlalchemy", "sqlmodel.", __name__)
# Each method of a statement copies its `__dict__`, and so does a `Query` that becomes a `Select`.
_ORIGINS = "_tabmate_origins"


class _Execution(NamedTuple):
    rows: Rows
    result: Result | None  # that its rows belong to
    running: Running = Running()


def follow(project: Project, orm: Any) -> None:
    """`orm` is the module `sqlalchemy.orm`."""
    sqlalchemy = sys.modules["sqlalchemy"]
    version = tuple(map(int, sqlalchemy.__version__.split(".")[:2]))
    oldest, newest = VERSIONS
    if not oldest <= version <= newest:
        return
    orm.Query.__init__ = _with_origins(orm.Query.__init__, project)
    select = sqlalchemy.sql.Select
    if version < (2, 0):
        select._create_future_select = classmethod(_with_origins(select._create_future_select.__func__, project))
    else:
        select.__init__ = _with_origins(select.__init__, project)

    listen = sqlalchemy.event.listen
    listen(orm.Session, "do_orm_execute", _contained(_before_statement))
    listen(orm.Session, "after_commit", _contained(functools.partial(_after_commit, project)))
    listen(orm.Mapper, "load", _contained(_after_row), raw=True)
    listen(orm.Mapper, "refresh", _contained(_after_row), raw=True)
    judge_queries()


def _contained(listener: Callable[..., None]) -> Callable[..., None]:
    def listen(*args: Any) -> None:
        try:
            listener(*args)
        except Exception as error:
            faults.report("follow SQLAlchemy", error)

    return listen


def _with_origins(build: Callable[..., Any], project: Project) -> Callable[..., Any]:
    @functools.wraps(build)
    def build_tagged(target: Any, *args: Any, **kwargs: Any) -> Any:
        built = build(target, *args, **kwargs)
        try:
            frame: FrameType | None = sys._getframe(1)
            while frame is not None and _is_the_librarys(frame):
                frame = frame.f_back
            origins = origins_from(frame, project, model=_model_in(args))
            # Plain tuples, so that a pickled statement opens without the probe.
            vars(target if built is None else built)[_ORIGINS] = tuple(map(tuple, origins))
        except Exception as error:
            faults.report("follow a statement", error)
        return built

    return build_tagged


def _model_in(arguments: tuple[Any, ...]) -> type | None:
    """`Query` takes a sequence of entities, or one. `Select` takes each as an argument."""
    entities = arguments[0] if arguments and isinstance(arguments[0], list | tuple) else arguments
    return next((entity for entity in entities if isinstance(entity, type)), None)


def _is_the_librarys(frame: FrameType) -> bool:
    # SQLAlchemy writes some of its functions at run time.
    return frame.f_code.co_filename == "<string>" or frame.f_globals.get("__name__", "").startswith(_LIBRARIES)


def _before_statement(state: Any) -> None:
    rows = current_rows()
    if rows is not None and state.is_select:
        state.update_execution_options(**{OPTION: _execution(rows, state)})


def _execution(rows: Rows, state: Any) -> _Execution:
    if state.is_column_load:
        return _Execution(rows, None, Running(_column_load(rows, state)))
    path = state.is_relationship_load and state.loader_strategy_path
    if not path:
        origins = vars(state.statement).get(_ORIGINS, ())
        return _Execution(rows, Result("sqlalchemy", within_reach(tuple(Origin(*origin) for origin in origins))))
    relationship = path[-1]
    parent_row = state.lazy_loaded_from
    if parent_row is None:
        parent = rows.latest.get(relationship.parent.base_mapper)
        return _Execution(
            rows, parent.eager_branch(_step(relationship)) if parent else Result("sqlalchemy"), Running(is_eager=True)
        )
    row = rows.find(parent_row.obj())
    if row is None:
        return _Execution(rows, Result("sqlalchemy"))
    step = _step(relationship)
    return _Execution(rows, row.result.branch(step), Running(Load(row, step, "relation")))


def _column_load(rows: Rows, state: Any) -> Load | None:
    """A deferred column, or the whole row again because a commit expired it."""
    instance = state.load_options._refresh_state
    row = instance and rows.find(instance.obj())
    if not row:
        return None
    names = state.statement._compile_options._only_load_props or ()
    if instance.expired:
        return Load(row, Step.of(instance.class_, ""), "expired", commit=_commit_for(row.result, rows.last_commit))
    return Load(row, Step.of(instance.class_, *names), "field") if len(names) == 1 else None


def _after_commit(project: Project, _session: Any) -> None:
    rows = current_rows()
    if rows is not None and rows.has_a_list:
        calls = (origin_at(frame, project, "caller") for frame, _ in traceback.walk_stack(sys._getframe()))
        rows.last_commit = list(filter(None, calls))


def _commit_for(result: Result, calls: list[Origin]) -> Origin | None:
    """The commit may lie deep in a `save`. The call to move is in the function that fetched the rows."""
    fetching = {(origin.file, origin.function) for origin in result.top().origins}
    return next((call for call in calls if (call.file, call.function) in fetching), calls[0] if calls else None)


@functools.lru_cache(maxsize=4096)
def _step(relationship: Any) -> Step:
    return Step.of(relationship.parent.class_, relationship.key, many=bool(relationship.uselist))


def _after_row(instance: Any, context: Any, _names: object = None) -> None:
    execution = getattr(context, "execution_options", {}).get(OPTION)
    if execution is None or execution.result is None:
        return
    result = execution.result
    # The path has a mapper and a relationship by turns. Past the statement's own part lies what it joined.
    own_part = len(context.compile_state.current_path.path)
    for relationship in instance.load_path.path[own_part + 1 :: 2]:
        result = result.branch(_step(relationship))
        result.is_for_many = True
    execution.rows.add(result, instance.obj())
    execution.rows.latest[instance.mapper.base_mapper] = result

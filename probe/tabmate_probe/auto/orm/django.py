"""Django 4.2 to 6.1.

No public hook names the relation that is being loaded. But each load makes a queryset, and the frames that make it
are those of the relation's own descriptor or manager. So a queryset is tagged when it is made, and its rows and its
query are judged by that tag.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, NamedTuple
from weakref import ref

from tabmate_probe import faults
from tabmate_probe.activities import current_activity
from tabmate_probe.auto.callers import hide_hook
from tabmate_probe.auto.orm.origins import class_origin, origin_at, origins_from, within_reach
from tabmate_probe.auto.orm.requests import Running, current_rows, judge_queries, running
from tabmate_probe.auto.orm.results import Origin, Result, Step
from tabmate_probe.auto.orm.rows import Load, Rows
from tabmate_probe.definitions import variables_in
from tabmate_probe.sites import Project

VERSIONS = (4, 2), (6, 1)

_ORM = ("django.db.", "django.contrib.contenttypes.", "django.shortcuts")
_LOADING_MODULES = {
    "django.db.models.fields.related_descriptors",
    "django.contrib.contenttypes.fields",
    "django.db.models.query_utils",
}
_LOADING_FUNCTIONS = {"__get__", "get_queryset", "_apply_rel_filters", "count", "exists"}
_FOR_EVERY_QUERY = {"get_queryset", "__init__", "_clone", "_chain"}
_SAYS_WHAT_TO_LOAD = {"select_related", "prefetch_related", "only", "defer"}
_KEEPS_THE_PREFETCH = {"all", "count", "exists", "get_queryset", "__getitem__"}
_RUNS_AT_ONCE = {"add", "count", "create", "delete", "get", "get_or_create", "refresh_from_db", "save", "set"}
_VALUE_ITERABLES = ("ValuesIterable", "ValuesListIterable", "FlatValuesListIterable")
_END: Any = object()
# What a function is on the way from the app into the ORM.
_CALLER, _BETWEEN, _ORM_CODE, _LOADER = "caller", "between", "ORM", "loader"
_MOST_FUNCTIONS = 20_000


class _Tag(NamedTuple):
    origins: tuple[Origin, ...]
    load: Load | None = None
    last: Origin | None = None  # that added to it
    is_hidden: bool = False  # as for `book.author`, which runs its query at once and leaves the app no queryset


class _Prefetch(NamedTuple):
    result: Result | None  # that its rows belong to


# Beside the querysets and not on them, since they are pickled into caches that an untraced process may read.
# A `WeakKeyDictionary` would cost three calls in Python for each.
_tags: dict[ref[Any], _Tag] = {}
_NO_TAG = _Tag(())
_UNWATCHED = _Tag((), is_hidden=True)  # as for a test's fixtures, which may be most of its queries
_roles: dict[int, tuple[str, CodeType]] = {}  # by the id of its code, which each holds
_prefetch: ContextVar[_Prefetch | None] = ContextVar("tabmate_prefetch", default=None)


def follow(project: Project, query: Any) -> None:
    """`query` is the module `django.db.models.query`."""
    oldest, newest = VERSIONS
    if not oldest <= sys.modules["django"].VERSION[:2] <= newest:
        return
    _tag_querysets(query.QuerySet, project)
    for name in ("count", "exists", "aggregate"):
        setattr(query.QuerySet, name, _run_with_tag(getattr(query.QuerySet, name)))
    _follow_rows(query.ModelIterable, _add_instance)
    for name in _VALUE_ITERABLES:
        _follow_rows(getattr(query, name), Rows.add_values)
    query.ModelIterable.__init_subclass__ = classmethod(_follow_exchanged_rows)
    _follow_prefetches(query, project)
    judge_queries()


def _tag_querysets(queryset_class: Any, project: Project) -> None:
    initialise, clone = queryset_class.__init__, queryset_class._clone

    @functools.wraps(initialise)
    def initialise_tagged(queryset: Any, *args: Any, **kwargs: Any) -> None:
        initialise(queryset, *args, **kwargs)
        try:
            frame = sys._getframe(1)
            if frame.f_code.co_name != "_clone":
                _tags[ref(queryset, _tags.pop)] = _first_tag(frame, queryset.model, project)
        except Exception as error:
            faults.report("follow a queryset", error)

    @functools.wraps(clone)
    def clone_tagged(queryset: Any) -> Any:
        copy = clone(queryset)
        try:
            tag = _tags.get(ref(queryset), _NO_TAG)
            if not tag.is_hidden:
                tag = _next_tag(tag, sys._getframe(1), copy.model, project)
            _tags[ref(copy, _tags.pop)] = tag
        except Exception as error:
            faults.report("follow a queryset", error)
        return copy

    queryset_class.__init__, queryset_class._clone = initialise_tagged, clone_tagged


class _Way(NamedTuple):
    """How the ORM was entered."""

    caller: FrameType | None
    method: str  # that the caller called
    loader: FrameType | None  # of the descriptor or manager of a relation, if the way leads through one


def _way_in(frame: FrameType | None, project: Project) -> _Way:
    entry = loader = None
    while frame is not None:
        role = (_roles.get(id(frame.f_code)) or _find_role(frame, project))[0]
        if role is _ORM_CODE:
            entry = frame
        elif role is _LOADER:
            entry = loader = frame
        elif role is _CALLER:
            break
        frame = frame.f_back
    method = entry.f_code.co_name if entry else ""
    return _Way(frame, entry.f_locals["name"] if entry and method == "manager_method" else method, loader)


def _find_role(frame: FrameType, project: Project) -> tuple[str, CodeType]:
    module, code = frame.f_globals.get("__name__", ""), frame.f_code
    if module.startswith(_ORM):
        role = _LOADER if code.co_name in _LOADING_FUNCTIONS and module in _LOADING_MODULES else _ORM_CODE
    else:
        role = _BETWEEN if module == __name__ or _extends_the_orm(frame, project) else _CALLER
    if len(_roles) >= _MOST_FUNCTIONS:
        _roles.clear()
    _roles[id(code)] = role, code
    return role, code


def _extends_the_orm(frame: FrameType, project: Project) -> bool:
    """A library's queryset or manager, or the part of the app's own that serves every query."""
    code = frame.f_code
    if code.co_varnames[:1] != ("self",) or (
        code.co_name not in _FOR_EVERY_QUERY and project.own_path(code.co_filename)
    ):
        return False
    bases = sys.modules["django.db.models.manager"].BaseManager, sys.modules["django.db.models.query"].QuerySet
    return issubclass(type(variables_in(frame).get("self")), bases)


def _first_tag(frame: FrameType, model: Any, project: Project) -> _Tag:
    way = _way_in(frame, project)
    load = _load_in(way.loader) if way.loader else None
    if _prefetch.get() is not None:
        return _Tag((), load)
    if way.method == "__get__":
        return _Tag((), load, None, load is not None)
    if way.method in _RUNS_AT_ONCE and current_activity() is None:
        return _UNWATCHED
    origins = _origins(way.caller, model, project)
    if origins and way.method.endswith("_or_404") and not origins[0].method:
        # Such a shortcut uses the default manager, which may hide rows that `objects` shows.
        origins = (origins[0]._replace(method=model._default_manager.name or ""), *origins[1:])
    return _Tag(origins, load)


def _next_tag(tag: _Tag, frame: FrameType, model: type | None, project: Project) -> _Tag:
    way = _way_in(frame, project)
    if way.loader:
        return tag if tag.load else tag._replace(load=_load_in(way.loader))
    if way.caller and way.method not in _KEEPS_THE_PREFETCH:
        tag = tag._replace(last=origin_at(way.caller, project, "query") or tag.last)
    if tag.load and tag.load.how == "relation" and way.method not in _KEEPS_THE_PREFETCH:
        tag = tag._replace(load=tag.load._replace(how="altered", method=way.method))
    if not tag.origins:
        return tag._replace(origins=_origins(way.caller, model, project))
    if way.method in _SAYS_WHAT_TO_LOAD and way.caller:
        # The app already says here what to load with these rows, so the rest belongs beside it.
        form = way.method if way.method in ("only", "defer") else "query"
        return tag._replace(origins=origins_from(way.caller, project, form)[:1] + tag.origins)
    return tag


def _origins(caller: FrameType | None, model: type | None, project: Project) -> tuple[Origin, ...]:
    """A generic view or an admin may build the query with no line of the app's running. Then the place is its class."""
    view: Any = None
    while caller and caller.f_code.co_name == "get_queryset" and not project.own_path(caller.f_code.co_filename):
        view, caller = type(caller.f_locals.get("self")), caller.f_back
    if view is None or (caller and caller.f_code.co_name == "get_queryset"):
        return origins_from(caller, project, model=model)
    return class_origin(view, "get_queryset", project)


def _load_in(loader: FrameType) -> Load | None:
    rows = current_rows()
    if rows is None:
        return None
    variables = loader.f_locals
    owner = variables["self"]
    is_manager = hasattr(owner, "core_filters")
    instance = owner.instance if is_manager else variables.get("instance")
    row = rows.find(instance)
    if row is None:
        return None
    model: Any = type(instance)
    manager: Any = type(owner)
    function = loader.f_code.co_name
    if is_manager:
        how = function if function in ("count", "exists") else "relation"
        step = Step.of(model, _accessor(model, manager), many=True)
        return Load(row, step, how, prefetched=_prefetch.get() is not None) if step.name else None
    if loader.f_globals["__name__"] == "django.db.models.query_utils":
        return Load(row, Step.of(model, owner.field.name), "field")
    name = owner.related.get_accessor_name() if hasattr(owner, "related") else getattr(owner, "field", owner).name
    # A generic foreign key cannot be joined, and so is loaded as many rows are.
    return Load(row, Step.of(model, name, many=hasattr(getattr(owner, "field", owner), "ct_field")), "relation")


@functools.lru_cache(maxsize=1024)
def _accessor(model: type, manager: type) -> str:
    """The attribute that gives this manager, such as `review_set`."""
    attributes = (item for base in model.__mro__ for item in vars(base).items())
    descriptors = ((name, value) for name, value in attributes if hasattr(type(value), "related_manager_cls"))
    return next((name for name, value in descriptors if vars(value).get("related_manager_cls") is manager), "")


def _run_with_tag(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def run(queryset: Any, *args: Any, **kwargs: Any) -> Any:
        token = running.set(_running(_tag_of(queryset), method.__name__))
        try:
            return method(queryset, *args, **kwargs)
        except Exception as error:
            hide_hook(error)
            raise
        finally:
            running.reset(token)

    return run


def _follow_rows(iterable_class: Any, add: Callable[[Rows, Result, Any], object]) -> None:
    iterate = iterable_class.__iter__

    def followed(iterable: Any, rows: Rows) -> Iterator[Any]:
        tag = _tag_of(iterable.queryset)
        token = running.set(_running(tag))
        try:
            # The query runs for the first row. Whatever the app does between the rows is not this queryset's.
            found = iter(iterate(iterable))
            row = next(found, _END)
        except Exception as error:
            hide_hook(error)
            raise
        finally:
            running.reset(token)
        result = _result_of(tag)
        while row is not _END:
            try:
                add(rows, result, row)
                if result.rows == 2 and result.parent is None:
                    result.order_if_grouped = _order_if_grouped(iterable.queryset.query)
            except Exception as error:
                faults.report("follow a row", error)
            yield row
            row = next(found, _END)

    @functools.wraps(iterate)
    def iterate_followed(iterable: Any) -> Any:
        rows = current_rows()
        return iterate(iterable) if rows is None else followed(iterable, rows)

    iterable_class.__iter__ = iterate_followed


def _follow_exchanged_rows(iterable_class: Any) -> None:
    """A polymorphic queryset yields the rows of other queries, one for each subclass. They count as its own."""

    def adopt(rows: Rows, result: Result, instance: Any) -> None:
        row = rows.find(instance)
        if row and row.result.origins != result.origins:
            rows.add(result, instance)

    if "__iter__" in vars(iterable_class):
        _follow_rows(iterable_class, adopt)


def _result_of(tag: _Tag) -> Result:
    prefetch = _prefetch.get()
    if prefetch and prefetch.result:
        return prefetch.result
    if tag.load and tag.load.how == "relation":
        return tag.load.row.result.branch(tag.load.step, tag.origins and within_reach(tag.origins))
    return Result("django", within_reach(tag.origins))


def _order_if_grouped(query: Any) -> list[str] | None:
    """`annotate(Count(…))` groups the rows. That merges the repeats of a join, and drops the model's own ordering."""
    joins = [getattr(join, "join_field", None) for join in query.alias_map.values()]
    if query.annotations or query.combinator or any(getattr(join, "one_to_many", False) for join in joins):
        return None
    order = list(query.get_meta().ordering or ()) if query.default_ordering and not query.order_by else []
    return order if all(isinstance(name, str) for name in order) else None


def _tag_of(queryset: Any) -> _Tag:
    try:
        return _tags.get(ref(queryset), _NO_TAG)
    except TypeError:  # a subclass that cannot be hashed
        return _NO_TAG


def _add_instance(rows: Rows, result: Result, instance: Any) -> None:
    """With the objects that `select_related` joined to it."""
    if rows.add(result, instance) and vars(instance._state).get("fields_cache"):
        for name, joined in list(instance._state.fields_cache.items()):
            if joined is not None and rows.find(joined) is None:
                _add_instance(rows, result.eager_branch(Step.of(instance.__class__, name)), joined)


def _follow_prefetches(query: Any, project: Project) -> None:
    prefetch_one_level = query.prefetch_one_level

    @functools.wraps(prefetch_one_level)
    def prefetch_followed(instances: list[Any], prefetcher: Any, lookup: Any, level: int) -> Any:
        result = None
        with faults.contained("follow a prefetch"):
            rows = current_rows()
            row = rows.find(instances[0]) if rows and instances else None
            if row:
                name = lookup.get_current_to_attr(level)[0]
                result = row.result.eager_branch(Step.of(instances[0].__class__, name, many=True))
                _note_prefetch_call(row.result, sys._getframe(1), project, is_for_all=level == 0 and len(instances) > 1)
        token = _prefetch.set(_Prefetch(result))
        try:
            return prefetch_one_level(instances, prefetcher, lookup, level)
        finally:
            _prefetch.reset(token)

    query.prefetch_one_level = prefetch_followed


def _note_prefetch_call(result: Result, frame: FrameType, project: Project, *, is_for_all: bool) -> None:
    """The app's own `prefetch_related_objects(rows, …)` is the narrowest place to load more for these rows."""
    way = _way_in(frame, project)
    if is_for_all and way.method == "prefetch_related_objects":
        result.prefer(origins_from(way.caller, project, "prefetch_call")[:1])


def _running(tag: _Tag, method: str = "") -> Running:
    _, load, last, _ = tag
    if load and load.how == "relation" and method:
        load = load._replace(how="altered", method=method) if method == "aggregate" else load._replace(how=method)
    return Running(load, _prefetch.get() is not None, _annotation, last)


def _annotation(load: Load) -> dict[str, Any] | None:
    """What it takes to count a relation in its rows' own query, where that gives the same number."""
    order = load.row.result.order_if_grouped
    descriptor: Any = getattr(getattr(sys.modules.get(load.step.module), load.step.model, None), load.step.name, None)
    if load.how not in ("count", "exists") or order is None or descriptor is None:
        return None
    field = descriptor.field
    is_forward = not getattr(descriptor, "reverse", True) or hasattr(field, "object_id_field_name")
    related = field.related_model if is_forward else field.model
    if related._default_manager.get_queryset().query.where:  # the manager hides rows that a join would count
        return None
    return {"lookup": field.name if is_forward else field.related_query_name(), "order": order}

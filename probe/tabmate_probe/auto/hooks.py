"""What is hooked when the app imports what. Until it imports something that is traced, nothing more is loaded."""

import functools
import importlib
from collections import deque
from collections.abc import Callable
from typing import Any

from tabmate_probe import native
from tabmate_probe.auto import libraries
from tabmate_probe.auto.imports import when_imported
from tabmate_probe.auto.plan import Plan
from tabmate_probe.auto.test_names import follow_unit_tests
from tabmate_probe.faults import contained
from tabmate_probe.sites import Project


def hook_imports(plan: Plan, *, has_own_sdk: bool) -> None:
    project = Project(plan.root)
    pending: deque[Callable[[], None]] = deque()
    is_running = native.new_lock()

    def run_pending() -> None:
        """One at a time. A hook imports libraries too, and their hooks cannot run until its own imports are whole."""
        while pending and is_running.acquire(blocking=False):
            try:
                pending.popleft()()
            finally:
                is_running.release()

    @functools.cache
    def set_up() -> None:
        _module("providers").set_up(plan, project, has_own_sdk=has_own_sdk)

    def on(imported: str, hook: str, *arguments: object) -> None:
        def run(module: Any) -> None:
            with contained(f"trace {imported}"):
                set_up()
                file, function = hook.rsplit(".", 1)
                getattr(_module(file), function)(*arguments, module)

        def enqueue(module: Any) -> None:
            pending.append(functools.partial(run, module))
            run_pending()

        when_imported(imported, enqueue)

    for library in libraries.LIBRARIES:
        if library.instrumentor:
            on(library.module, "instrumentors.instrument", library)
    for imported, database in libraries.CURSOR_MODULES.items():
        on(imported, "drivers.trace_cursor_classes", database)
    on("sqlite3.dbapi2", "drivers.trace_sqlite3")
    on("sqlite3.dbapi2", "explain.sqlite.hide_from_trace_callbacks")
    on("psycopg2", "drivers.trace_psycopg2")
    on("sqlalchemy.engine.base", "drivers.trace_sqlalchemy")
    on("django.core.handlers.base", "django_requests.follow")
    on("django.db.models.query", "orm.django.follow", project)
    on("sqlalchemy.orm", "orm.sqlalchemy.follow", project)
    on("django.core.handlers.base", "inputs.follow_django")
    on("starlette.applications", "inputs.follow_starlette")
    on("aiosqlite", "drivers.carry_context_into_aiosqlite")
    on("opentelemetry.trace", "own_telemetry.follow_current_span")
    on("opentelemetry.trace", "own_telemetry.copy_spans_without_sdk")
    on("opentelemetry.sdk.trace", "own_telemetry.copy_spans")
    on("starlette.middleware.opentelemetry", "own_telemetry.follow_starlettes_exclusions")
    on("opentelemetry.util.http", "own_telemetry.follow_exclusions")
    if plan.send_at_once:
        when_imported("unittest.case", follow_unit_tests)


def _module(name: str) -> Any:
    return importlib.import_module(f"tabmate_probe.auto.{name}")

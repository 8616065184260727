"""The facts of a request that only `tabmate trace` can record: its rows, plans and input, and which app served it."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

from tabmate_probe import request_facts
from tabmate_probe.activities import Activity
from tabmate_probe.auto import inputs, own_telemetry, queries, rows
from tabmate_probe.auto.explain.explainer import Explainer
from tabmate_probe.auto.plan import Plan
from tabmate_probe.loaded_code import code_of

_APP = "tabmate.app"


def record_facts(plan: Plan, keyed_digest: Callable[[str], str]) -> None:
    def app(request: Activity) -> dict[str, str]:
        """An app that nobody named is told from others by its folder and its first file."""
        chosen = own_telemetry.resource().get("service.name") or plan.replaced.get("OTEL_SERVICE_NAME")
        return {} if chosen and chosen != "app" else {_APP: _app_id(plan.root, code_of(request.project).first_file)}

    def input_digest(request: Activity) -> dict[str, str]:
        text = inputs.input_of(request) if request.span.kind.name == "SERVER" else None
        return {inputs.ATTRIBUTE: keyed_digest(text)} if text else {}

    queries.after_query.append(rows.count_rows)
    slow_statements = Path(plan.key_file).with_name("slow-statements") / keyed_digest(plan.root)
    queries.after_query.append(Explainer(slow_statements, keyed_digest).explain)
    request_facts.describers += [app, input_digest, lambda request: {rows.ATTRIBUTE: rows.listed(request)}]


@functools.cache
def _app_id(root: str, first_file: str) -> str:
    return hashlib.sha256(f"{root}\n{first_file}".encode(errors="replace")).hexdigest()[:8]

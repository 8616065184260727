"""What a user does in the console, and what an app sends to it."""

import json
import time
import uuid

from playwright.async_api import expect

from tests.support.waiting import eventually

_DROP = """(body, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
  body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def question_box(page):
    return page.get_by_role("textbox", name="Question")


async def ask(page, question):
    """Once the last answer has ended, since a new question would stop it."""
    await expect(button(page, "Stop")).to_be_hidden()
    await question_box(page).fill(question)
    await question_box(page).press("Enter")


def last_answer(page):
    return page.locator(".answer").last


def conversation(page):
    """The questions and answers after the welcome."""
    return page.locator("#log > :is(.question, .answer):not(:first-child)")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def waterfall(page):
    return page.frame_locator("#waterfall")


def rows(page):
    return page.locator("#view tbody tr")


async def open_view(page, name):
    await page.get_by_role("navigation").get_by_text(name, exact=True).click()


async def drop(page, files):
    """`files` maps each name to its text. `page` may be a frame."""
    await page.locator("body").evaluate(_DROP, files)


async def copied(page, text):
    """Waits until the clipboard holds it."""

    async def holds_it():
        return await page.evaluate("navigator.clipboard.readText()") == text

    await eventually(holds_it)


def _start_times():
    """The present, but each a millisecond or more after the last: a browser tells no finer times apart."""
    last = 0
    while True:
        last = max(time.time_ns(), last + 10**6)
        yield last


_START_TIMES = _start_times()


def otlp(route, *, queries=0, query_ms=20, table="lines", version="1", row_loop=None, status=200):
    """A request that has just been made, with one query in a loop at `shop/views.py:42`."""
    trace_id = uuid.uuid4().hex
    began = next(_START_TIMES)

    def span(number, name, start_ms, ms, kind, attributes):
        return {
            "traceId": trace_id,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": name,
            "kind": kind,
            "startTimeUnixNano": str(began + start_ms * 10**6),
            "endTimeUnixNano": str(began + (start_ms + ms) * 10**6),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    http = {"http.request.method": "GET", "http.route": route, "url.path": route, "service.version": version}
    http["http.response.status_code"] = str(status)
    spans = [span(1, f"GET {route}", 0, queries * query_ms + 10, 2, http)]
    code = {"code.file.path": "shop/views.py", "code.line.number": "42", "code.function.name": f"list_{table}"}
    code |= {"tabmate.loop": json.dumps(row_loop)} if row_loop else {}
    for run in range(queries):
        query = {"db.system": "sqlite", "db.statement": f"SELECT * FROM {table} WHERE id = {run}"}
        spans.append(span(2 + run, "SELECT", 5 + run * query_ms, query_ms, 3, query | code))
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})


async def export(client, *traces):
    for trace in traces:
        assert (await client.post("/v1/traces", trace.encode())).status == 200

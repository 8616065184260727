"""Reports as the page script writes them, for tests that need no browser."""

import uuid
from urllib.parse import urljoin

from tabmate.analysis.formats.page_report import Action, Frame, Request

ORIGIN = "http://localhost:3000"
START = 1_800_000_000_000


def frame(function, line=10, file="/static/app.js", **more):
    return Frame(**{"file": file, "line": line, "function": function, "script": file} | more)


def call(address, start=0, duration=10, **more):
    defaults = {"kind": "call", "method": "GET", "status": 200}
    return Request(address=urljoin(ORIGIN, address), start=start, duration=duration, **defaults | more)


def calls(pattern, count=20, *, start=20, every=10, duration=9, **more):
    """One for each number. They are concurrent if `every` is 0."""
    return [
        call(pattern.format(number), start + number * every, duration, **{"values": f"{number:x}"} | more)
        for number in range(count)
    ]


def action(**more):
    defaults = {
        "id": uuid.uuid4().hex,
        "kind": "click",
        "label": "Save",
        "page": "/orders/17",
        "route": "/orders/{id}",
        "start": START,
        "duration": 50,
        "sees": ["freezes", "paints", "shifts"],
        "scripts": {"/static/app.js": "a1", "/static/other.js": "b1"},
    }
    parts = defaults | more
    return Action(**parts | {"page": urljoin(ORIGIN, parts["page"])})


def thrown(*stack, **more):
    message = "Cannot read properties of null (reading 'price')"
    return {"start": 30, "type": "TypeError", "message": message, "stack": stack} | more


def freeze(duration, entered, *sampled):
    """Each of `sampled` is a frame and its time."""
    spent = [{"frame": one, "duration": ms} for one, ms in sampled]
    return {"start": 500, "duration": duration, "entered": entered, "sampled": spent}


def paint(**parts):
    return {"element": "h1", "first_byte": 20, "load_delay": 0, "load": 0, "render_delay": 10} | parts

"""What a browser gets, the same from a WSGI, an ASGI and a Node app. Each app replays the response that it is sent."""

import asyncio
import functools
import gzip
import json
import random
import shutil
import socket
import subprocess
import threading
import zlib
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import pytest
import uvicorn

from tabmate_probe.auto.pages import asgi, wsgi
from tabmate_probe.auto.pages.visit import Pages
from tests.probe.collector import Collector

TAG = '<script src="/_tabmate/page.js" data-profile></script>'
NAVIGATION = {"Sec-Fetch-Dest": "document", "Accept-Encoding": "gzip, deflate, br, zstd"}
PAGE = "<!doctype html><html><head><title>Tea</title>@<script src=a.js></script></head><body><p>Čaj 茶"
CSP = "Content-Security-Policy"

# The tag belongs at the @.
DOCUMENTS = [
    PAGE,
    "\ufeff<!DOCTYPE html>\n<HTML lang=en>\n<HEAD>\n<meta charset=utf-8>@\n<base href='//cdn/'></HEAD>",
    "<!-- <head> --><!doctype html><html a='>'><title><script></title>@<p>Hello",
    "<?xml version='1.0'?><!doctype html>@Hello",
    "<html>@<header>No head</header>",
    "@<body>Hello",
    "<!doctype html><head>@<script>'<meta http-equiv=content-security-policy content=sandbox>'</script></head>",
    "<!doctype html><meta http-equiv=Content-Security-Policy content='default-src &#x27;self&#39;'>@<p>",
    "<!doctype html><head><title>No end</title>@",
    "<tr><td>A fragment</td></tr>",
    "<script>fragment()</script><html>",
    "A",
    "",
    "<!doctype html><script></script><META content=\"script-src 'none'\" HTTP-EQUIV='content-security-policy'>",
    "<!doctype html><head></head> <meta http-equiv=content-security-policy content=\"connect-src 'none'\"><body>",
]
ALLOWING = ["default-src 'self'", "img-src 'none'", "script-src *; connect-src http:", "default-src 127.0.0.1:*"]
FORBIDDING = [
    "script-src 'nonce-a'",
    "script-src 'self' 'strict-dynamic' 'nonce-a'",
    "default-src 'none'; script-src 'self'",
    "script-src 'self'; script-src-elem https:",
    "default-src 'self', script-src cdn.example",
    "script-src 'none'; script-src 'self'",
    "script-src 127.0.0.1:*/static/",
    "script-src 127.0.0.1",
    "sandbox allow-scripts",
]

go_on = threading.Semaphore(0)


def replayed(path, request):
    """The status, the headers and the pieces. At a piece that is None, the app waits for a request for /go."""
    if path == "/go":
        go_on.release()
        return 200, [], []
    status, headers, pieces = json.loads(request["x-replay"]).values()
    is_fresh = request.get("if-none-match", "") == headers.get("ETag") or "if-modified-since" in request
    pieces = [piece and piece.encode("latin-1") for piece in pieces]
    return (304, [*headers.items()], []) if is_fresh else (status, [*headers.items()], pieces)


def wsgi_app(environ, start_response):
    request = {name[5:].lower().replace("_", "-"): value for name, value in environ.items()}
    status, headers, pieces = replayed(environ["PATH_INFO"], request)
    start_response(f"{status} Replayed", headers)
    for piece in pieces:
        if piece is None:
            go_on.acquire()
        elif environ["REQUEST_METHOD"] != "HEAD":
            yield piece or b""


async def asgi_app(scope, receive, send):
    status, headers, pieces = replayed(scope["path"], {name.decode(): one.decode() for name, one in scope["headers"]})
    await send({"type": "http.response.start", "status": status, "headers": [map(str.encode, one) for one in headers]})
    for piece in pieces:
        if piece is None:
            await asyncio.to_thread(go_on.acquire)
        else:
            await send({"type": "http.response.body", "body": piece or b"", "more_body": True})
    await send({"type": "http.response.body"})


@contextmanager
def serving_wsgi(relay, notice):
    quiet = type("Quiet", (WSGIRequestHandler,), {"log_message": lambda *_: None})
    app = functools.partial(wsgi.serve, Pages(relay, notice), wsgi_app)
    with make_server("127.0.0.1", 0, app, type("Threading", (ThreadingMixIn, WSGIServer), {}), quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def serving_asgi(relay, notice):
    app = functools.partial(asgi.serve, Pages(relay, notice), asgi_app)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", interface="asgi3"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@contextmanager
def serving_node(relay, notice):
    if not shutil.which("node"):
        pytest.skip("needs Node")
    command = ["node", Path(__file__).parent / "app" / "replay.cjs", relay, notice]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
        yield int(node.stdout.readline())
        node.terminate()


class App:
    def __init__(self, port, relay, notice):
        self.port, self.relay, self.notice = port, relay, notice

    @contextmanager
    def asked(self, method, path, headers, body=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, body, headers)
            with connection.getresponse() as response:
                yield response

    def ask(self, *request):
        with self.asked(*request) as response:
            response.body = response.read()
            return response

    def replay(self, *pieces, **options):
        return self.ask(*replaying(*pieces, **options))


def replaying(*pieces, status=200, headers=(), request=NAVIGATION, method="GET", has_length=False):
    headers = {"Content-Type": "text/html", **dict(headers)}
    headers |= {"Content-Length": str(len(b"".join(pieces)))} if has_length else {}
    texts = [None if piece is None else piece.decode("latin-1") for piece in pieces]
    return method, "/", {**request, "X-Replay": json.dumps({"status": status, "headers": headers, "pieces": texts})}


def sent(text, charset="utf-8"):
    return text.replace("@", "").encode(charset, "replace")


def tagged(text, charset="utf-8"):
    return text.replace("@", TAG).encode(charset, "replace")


@pytest.fixture(scope="module", params=[serving_wsgi, serving_asgi, serving_node], ids=["wsgi", "asgi", "node"])
def app(request, tmp_path_factory):
    notice = tmp_path_factory.mktemp("notice") / "notice"
    with Collector() as relay, request.param(relay.url, str(notice)) as port:
        yield App(port, relay, notice)


def test_the_tag_goes_early_in_a_whole_documents_head_unless_a_meta_forbids_it(app):
    for text in DOCUMENTS:
        response = app.replay(sent(text), has_length=True, status=500)
        assert (response.body, int(response.headers["Content-Length"])) == (tagged(text), len(tagged(text)))
        assert response.headers["Document-Policy"] == ("js-profiling" if "@" in text else None)


def test_however_a_page_is_cut_it_gets_the_tag_once_and_before_its_own_scripts(app):
    chance = random.Random(1)
    for text in DOCUMENTS[:-1]:  # a head that was closed at the end of a piece is taken to be whole
        body = sent(text)
        cuts = sorted(chance.randint(0, len(body)) for _ in range(8))
        pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True)]
        got = app.replay(*pieces).body
        assert (got.replace(TAG.encode(), b""), got.count(TAG.encode())) == (body, text.count("@"))
        assert "@" not in text or got.count(b"</script>", 0, got.index(TAG.encode())) == 0


def test_a_page_in_any_charset_keeps_it(app):
    for charset, mark in [("shift_jis", ""), ("cp1250", ""), ("utf-16-be", ""), ("utf-16-le", "\ufeff")]:
        text = mark + PAGE.replace("Tea", "Čaj 茶 🍵")
        named = "" if mark else f"; charset={charset.replace('-be', 'BE')}"
        body = sent(text, charset)
        response = app.replay(body[:31], body[31:], headers={"Content-Type": f"text/html{named}"}, has_length=True)
        assert response.body == tagged(text, charset)


def test_a_compressed_page_gets_the_tag_and_what_is_not_such_a_page_keeps_its_bytes(app):
    codings = [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", lambda x: zlib.compress(x, wbits=-15))]
    for coding, compress in codings:
        for has_length in (True, False):
            options = {"headers": {"Content-Encoding": coding}, "has_length": has_length}
            body = compress(sent(PAGE))
            response = app.replay(body[:20], body[20:], **options)
            assert (gzip.decompress(response.body), response.headers["Content-Encoding"]) == (tagged(PAGE), "gzip")
            for other in (compress(b"<p>A fragment"), b"\xffnot compressed"):
                assert app.replay(other[:5], other[5:], **options).body == other


@pytest.mark.parametrize("start", ["<!doctype html><head>@</head>", "<!doctype html><link rel=preload>@"])
def test_the_start_of_a_streamed_page_arrives_before_the_rest_is_made(app, start):
    compressor = zlib.compressobj(wbits=31)
    first = compressor.compress(sent(start)) + compressor.flush(zlib.Z_SYNC_FLUSH)
    compressed = first, None, compressor.compress(b"<p>Rest") + compressor.flush()
    for pieces, coding in [((sent(start), None, b"<p>Rest"), {}), (compressed, {"Content-Encoding": "gzip"})]:
        decode = zlib.decompressobj(31).decompress if coding else bytes
        with app.asked(*replaying(*pieces, headers=coding)) as response:
            body = b""
            while not body.endswith(sent(start)[-7:]):
                body += decode(response.read1())
            app.ask("GET", "/go", {})
            assert body + decode(response.read()) == tagged(start) + b"<p>Rest"


def test_all_but_a_browsers_page_stays_byte_for_byte(app):
    for options in [
        {"request": {"Accept": "text/html", "User-Agent": "Mozilla/5.0"}},
        {"request": {"Sec-Fetch-Dest": "empty"}},
        {"headers": {"Content-Type": "application/json"}},
        {"headers": {"Content-Disposition": "attachment; filename=a.html"}},
        {"status": 206},
    ]:
        assert app.replay(sent(PAGE), has_length=True, **options).body == sent(PAGE)
    assert app.replay(sent(PAGE), has_length=True, method="HEAD").headers["Content-Length"] == str(len(sent(PAGE)))


def test_a_policy_is_never_changed_and_one_that_forbids_the_script_is_told_of(app):
    for policy in ALLOWING + FORBIDDING:
        app.notice.touch()
        response = app.replay(sent(PAGE), headers={CSP: policy})
        expected = (tagged(PAGE), True) if policy in ALLOWING else (sent(PAGE), False)
        assert (response.body, app.notice.exists(), response.headers[CSP]) == (*expected, policy)


def test_a_browser_keeps_only_a_copy_with_the_tag_and_only_while_it_is_traced(app):
    date = "Mon, 01 Jan 2024 00:00:00 GMT"
    stored = {"ETag": 'W/"a"', "Last-Modified": date, "Cache-Control": "private, max-age=600"}
    page = app.replay(
        sent(PAGE), headers=stored, request=NAVIGATION | {"If-None-Match": 'W/"a"', "If-Modified-Since": date}
    )
    again = app.replay(headers=stored, request=NAVIGATION | {"If-None-Match": page.headers["ETag"]})
    assert (page.body, again.status) == (tagged(PAGE), 304)
    for response in (page, again):
        assert [response.headers[name] for name in stored] == ['W/"a-tabmate"', None, "no-cache, private"]


def test_only_the_pages_own_reports_reach_the_relay_and_none_reaches_the_app(app):
    report = b'{"action": {}}'
    refused = [
        app.ask("POST", "/_tabmate/page", {"Sec-Fetch-Site": "same-site"}, report),
        app.ask("POST", "/_tabmate/page", {"Origin": "http://other.example"}, report),
        app.ask("POST", "/_tabmate/page", {"Content-Length": "300000"}),
        app.ask("GET", "/_tabmate/page", {}),
    ]
    assert [response.status for response in refused] == [403, 403, 413, 405]
    app.ask("POST", "/_tabmate/page", {}, b'{"traces": []}')
    traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
    request = {"Sec-Fetch-Site": "same-origin", "Cookie": f"session=s; tabmate-redirect-7={traceparent}"}
    response = app.ask("POST", "/_tabmate/page", request, report)
    assert (response.status, response.headers["Server-Timing"]) == (204, f'traceparent;desc="{traceparent}"')
    assert response.headers["Set-Cookie"] == "tabmate-redirect-7=; Path=/_tabmate/page; Max-Age=0"
    [passed] = app.relay.exports
    assert (passed.body, "cookie" in passed.headers) == (report, False)

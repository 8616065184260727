import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.origins import guard_origins

APP = "https://app.example"


async def send(request="POST /sessions", *, settings=None, **headers):
    """In process: the names in the headers are never looked up."""
    app = Starlette(routes=[Route("/{path:path}", JSONResponse({}))])
    guard_origins(app, Settings(**settings or {}))
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost:8000") as client:
        return await client.request(*request.split(), headers={k.replace("_", "-"): v for k, v in headers.items()})


@pytest.mark.parametrize(
    "origin", ["chrome-extension://cbhcdfecmeoaikjoapjkkpalaehmbogp", "moz-extension://1b2c", "http://localhost:8000"]
)
async def test_the_extension_and_the_console_are_let_in(origin):
    assert (await send(origin=origin)).status_code == 200


@pytest.mark.parametrize("request_line", ["POST /sessions", "GET /memories", "POST /v1/traces", "OPTIONS /sessions"])
@pytest.mark.parametrize("origin", [APP, "http://localhost:3000", "http://localhost:8000.app.example", "null", ""])
async def test_another_page_is_refused_with_a_sentence_that_names_the_setting(request_line, origin):
    response = await send(request_line, origin=origin)
    assert (response.status_code, response.headers["content-type"]) == (403, "application/json")
    assert "CORS_ORIGINS" in response.json()["detail"]


async def test_a_page_may_show_the_logo_and_link_to_a_waterfall():
    assert (await send("GET /logo.png", origin=APP)).status_code == 200
    assert (await send("GET /waterfalls/abc", sec_fetch_site="cross-site")).status_code == 200


async def test_the_console_works_behind_a_proxy_that_rewrites_the_host():
    assert (await send(origin="https://copilot.example", sec_fetch_site="same-origin")).status_code == 200
    assert (await send(origin="https://blog.copilot.example", sec_fetch_site="same-site")).status_code == 403


@pytest.mark.parametrize(
    "host",
    ["LOCALHOST", "localhost.:80", "a.localhost", "127.0.0.1:1", "[::1]:8000", "192.0.2.1", "host.docker.internal"],
)
async def test_addresses_and_local_names_need_no_setting(host):
    assert (await send(host=host)).status_code == 200


@pytest.mark.parametrize(
    "host", ["app.example:8000", "localhost.app.example", "127.0.0.1.app.example", "a@localhost", ""]
)
async def test_a_page_that_points_its_own_name_at_the_gateway_is_refused(host):
    for response in (
        await send("GET /memories", host=host),
        await send(host=host, origin=f"http://{host}", sec_fetch_site="same-origin"),
        await send("POST /v1/traces", host=host, origin=f"http://{host}"),
    ):
        assert response.status_code == 400
        assert "ALLOWED_HOSTS" in response.json()["detail"]


@pytest.mark.parametrize("request_line", ["GET /healthz", "GET /readyz", "POST /v1/traces"])
async def test_probes_and_exporters_may_use_any_name(request_line):
    assert (await send(request_line, host="gateway:8000")).status_code == 200


@pytest.mark.parametrize(
    "written",
    ["a.team.example", "other, A.Team.example:8443", "https://a.team.example/", "*.team.example", ".team.example"],
)
async def test_allowed_hosts_adds_names_as_people_write_them(written):
    hosts = ("a.team.example:8000", "localhost", "a.team.example.other.example", "steam.example")
    statuses = [(await send(settings={"allowed_hosts": written}, host=host)).status_code for host in hosts]
    assert statuses == [200, 200, 400, 400]


async def test_with_sign_in_any_host_passes_until_some_are_named():
    signed = {"api_keys": "ci:secret"}
    assert (await send(settings=signed, host="copilot.example")).status_code == 200
    assert (await send(settings=signed | {"allowed_hosts": "other"}, host="copilot.example")).status_code == 400


@pytest.mark.parametrize("written", [APP, "http://other.example, HTTPS://App.example:443/"])
async def test_a_named_origin_gets_cors_and_no_other_does(written):
    settings = {"cors_origins": written}
    asks = {"access_control_request_method": "DELETE", "access_control_request_headers": "authorization,last-event-id"}
    preflight = await send("OPTIONS /memories", settings=settings, origin=APP, **asks)
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, APP)

    response = await send(settings=settings, origin=APP)
    assert response.headers["access-control-allow-origin"] == APP
    assert response.headers["access-control-expose-headers"] == "X-Answer-Id, Retry-After"
    assert (await send(settings=settings, origin="http://app.example")).status_code == 403


async def test_a_star_lets_every_page_in():
    assert (await send(settings={"cors_origins": "*"}, origin=APP)).headers["access-control-allow-origin"] == "*"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("cors_origins", "app.example"),
        ("cors_origins", f"{APP}/page"),
        ("cors_origins", f'["{APP}"]'),
        ("allowed_hosts", "one two"),
    ],
)
def test_an_entry_that_could_never_match_stops_the_start(name, written):
    with pytest.raises(SetupError, match=name.upper()):
        guard_origins(Starlette(), Settings(**{name: written}))

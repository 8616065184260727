"""A process on loopback that passes the app's spans on to the gateway, and lives as long as the app.

It alone holds Tabmate's key, so the app can neither show it nor send it elsewhere. Of the app's headers it passes on
only those that describe the body, so a key that the app has for a vendor stops here. It also masks what the
Java probe sends.
"""

import json
import os
import secrets
import socket
import sys
import threading

from tabmate_cli.tracing import companions


def endpoint_for_app(endpoint: str, token: str, *, must_mask: bool = False) -> str:
    """Where the app sends, with plain HTTP and no key. The app must take this process's place."""
    has_vendors_key = any(name.startswith("OTEL_EXPORTER_OTLP") and name.endswith("HEADERS") for name in os.environ)
    if endpoint.startswith("http:") and "@" not in endpoint and not (token or has_vendors_key or must_mask):
        return endpoint
    # Only the app knows the path, so nothing else on a shared machine can use the key.
    path = f"/{secrets.token_hex(8)}/v1/traces"
    return companions.start(__name__, {"path": path, "endpoint": endpoint, "token": token}) + path


def _serve(listener: int, path: str, endpoint: str, token: str, app: int) -> None:
    import httpx2
    import uvicorn
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route

    from tabmate.analysis.conventions import PROBE_ATTRIBUTES
    from tabmate_cli.tracing import unmasked
    from tabmate_cli.tracing.digest_key import digest_key_file
    from tabmate_probe.masking.spans import Masker, read_key

    masker = Masker(PROBE_ATTRIBUTES, read_key(str(digest_key_file())))
    companions.detach()
    client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"} if token else {}, trust_env=False)

    async def pass_on(request: Request) -> Response:
        body = await request.body()
        if unmasked.HEADER in request.headers:
            body = unmasked.mask_export(body, masker)
        headers = {
            name: value for name, value in request.headers.items() if name in ("content-type", "content-encoding")
        }
        address = endpoint.removesuffix("traces") + request.url.path.rpartition("/")[2]
        try:
            answer = await client.post(address, content=body, headers=headers, timeout=10)
        except httpx2.HTTPError:
            return Response(status_code=502)
        headers = {name: value for name, value in answer.headers.items() if name in ("content-type", "retry-after")}
        return Response(answer.content, answer.status_code, headers)

    paths = [path.removesuffix("traces") + signal for signal in ("traces", "logs", "metrics")]
    routes = Starlette(routes=[Route(one, pass_on, methods=["POST"]) for one in paths])
    server = uvicorn.Server(uvicorn.Config(routes, log_config=None, lifespan="off", timeout_graceful_shutdown=10))

    def end_with_the_app() -> None:
        companions.wait_for_end(app)
        server.should_exit = True

    threading.Thread(target=end_with_the_app, daemon=True).start()
    server.run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(**json.load(sys.stdin))

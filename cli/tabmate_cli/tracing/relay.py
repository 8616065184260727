"""A process on loopback that passes the app's spans on to the gateway, and lives as long as the app.

It alone holds Tabmate's key, so the app can neither show it nor send it elsewhere. Of the app's headers it passes on
only those that describe the body, so a key that the app has for a vendor stops here. It also masks what the
Java probe sends.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

_GRACE_SECONDS = 3  # the app's workers may still be sending


def endpoint_for_app(endpoint: str, token: str, *, must_mask: bool = False) -> str:
    """Where the app sends, with plain HTTP and no key. The app must take this process's place."""
    has_vendors_key = any(name.startswith("OTEL_EXPORTER_OTLP") and name.endswith("HEADERS") for name in os.environ)
    if endpoint.startswith("http:") and "@" not in endpoint and not (token or has_vendors_key or must_mask):
        return endpoint
    # Only the app knows the path, so nothing else on a shared machine can use the key.
    path = f"/{secrets.token_hex(8)}/v1/traces"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        order = {"listener": listener.fileno(), "path": path, "endpoint": endpoint, "token": token, "app": os.getpid()}
        subprocess.run(
            [sys.executable, "-I", "-m", __name__],
            input=json.dumps(order).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C is for the app, whose last spans come after it
            check=True,
        )
        return f"http://127.0.0.1:{listener.getsockname()[1]}{path}"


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
    if os.fork():  # ready to serve, and no child of the app's, which may wait for all of its children
        os._exit(0)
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
        with suppress(ProcessLookupError):
            while True:
                with suppress(PermissionError):  # it has changed its user
                    os.kill(app, 0)
                time.sleep(1)
        time.sleep(_GRACE_SECONDS)
        server.should_exit = True

    threading.Thread(target=end_with_the_app, daemon=True).start()
    server.run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(**json.load(sys.stdin))

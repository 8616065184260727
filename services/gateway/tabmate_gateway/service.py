"""`tabmate serve gateway`."""

from functools import partial
from typing import Any

import structlog
import uvicorn

from tabmate.jobs.questions import Question
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.exposure import LoopbackOnly, check_exposure, published_host
from tabmate_gateway.app import create_app
from tabmate_gateway.grpc_hint import HintingProtocol

log = structlog.get_logger()

# After SIGTERM, every open answer may run to its deadline. Whoever cannot wait so long kills the process.
DRAIN_SECONDS = Question.seconds + 10
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's own, which would otherwise reuse a connection just as it closes


def serve(settings: Settings, host: str, port: int, published_as: str | None = None) -> None:
    """In a container, it is `published_as` and not `host` that says who can reach the gateway."""
    check_exposure(settings, host if published_as is None else published_host(published_as))
    app = create_app(settings)
    if published_as is not None and not (settings.sign_in or settings.allow_anonymous):
        app.add_middleware(LoopbackOnly)
    if not settings.sign_in:
        log.info("Sign-in is off: everyone who can reach this gateway is one user, with one memory.")
    log.info("Gateway started.", host=host, port=port)
    protocol: Any = partial(HintingProtocol, exports=app.state.gateway.exports)
    uvicorn.run(
        app,
        host=host,
        port=port,
        http=protocol,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        backlog=4096,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )

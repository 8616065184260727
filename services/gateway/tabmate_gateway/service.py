"""`tabmate serve gateway`."""

import structlog
import uvicorn

from tabmate.runtime.settings import Settings
from tabmate_gateway.access.sign_in import check_exposure
from tabmate_gateway.app import create_app

log = structlog.get_logger()

_DRAIN_SECONDS = 25  # for open streams to end after SIGTERM; Kubernetes allows 30
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's own, which would otherwise reuse a connection just as it closes


def serve(settings: Settings, host: str, port: int) -> None:
    check_exposure(settings, host)
    app = create_app(settings)
    if not settings.sign_in:
        log.info("Sign-in is off: everyone who can reach this gateway is one user, with one memory.")
    log.info("Gateway started.", host=host, port=port)
    uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        backlog=4096,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )

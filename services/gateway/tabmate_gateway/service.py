"""`tabmate serve gateway`."""

import structlog
import uvicorn

from tabmate.jobs.questions import Question
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.sign_in import check_exposure
from tabmate_gateway.app import create_app

log = structlog.get_logger()

# After SIGTERM, every open answer may run to its deadline. Whoever cannot wait so long kills the process.
DRAIN_SECONDS = Question.seconds + 10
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
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )

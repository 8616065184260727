"""`tabmate up`."""

from typing import Annotated

import typer


def up(
    host: Annotated[str, typer.Option(help="The address that the gateway listens on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The gateway's port.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many llm-workers to run.")] = 1,
) -> None:
    """Run everything on this machine, with a private Redis and a local model unless the settings name others."""
    import structlog

    from tabmate.runtime.logs import configure_logging
    from tabmate.runtime.settings import load_settings
    from tabmate_cli.env_file import mistakes
    from tabmate_cli.stack import run_stack

    settings = load_settings()
    configure_logging("up", settings.log_level)
    for mistake in mistakes():
        structlog.get_logger().warning(mistake)
    raise typer.Exit(run_stack(settings, host, port, workers))

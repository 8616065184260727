"""`tabmate doctor`: check a set-up with the services' own code, and say how to fix each fault."""

import typer


def doctor() -> None:
    """Check the settings, the agent folder and all that they name. Exits with 1 if something must be fixed."""
    import asyncio

    from tabmate_cli.doctor.examination import examine

    if asyncio.run(examine()):
        raise typer.Exit(1)

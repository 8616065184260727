"""The `tabmate` command. A subcommand imports what it needs when it runs, so a process holds only its own service."""

import importlib
import sys
from typing import Annotated, Any

import typer

from tabmate.errors import SetupError, TabmateError
from tabmate_cli.check.command import FilesThenCommand
from tabmate_cli.check.judging import Judging
from tabmate_cli.terminal import SETUP_EXIT_CODE, plain

# Each is in the module of its name, unless another is given here.
_COMMANDS = ("up", "ask", "analyze", "compare", "init", "doctor", "status", "trace", "fix", "check", "serve")
_MODULES = {"compare": "compare.command", "trace": "tracing.command", "fix": "fix.command", "check": "check.command"}
# What follows the first word of the app's command is the app's, with or without `--`.
_RUNS_AN_APP = {"allow_interspersed_args": False}
_OPTIONS: dict[str, dict[str, Any]] = {
    "trace": {"context_settings": _RUNS_AN_APP},
    "fix": {"context_settings": _RUNS_AN_APP, "cls": Judging},
    "check": {"cls": FilesThenCommand},
}


def _app(arguments: list[str]) -> typer.Typer:
    """With only the subcommand that the arguments name, if they name one."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_tabmate)
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        command = getattr(importlib.import_module(f"tabmate_cli.{_MODULES.get(name, name)}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(**_OPTIONS.get(name, {}))(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tabmate {version('tabmate')}")
        raise typer.Exit


def _tabmate(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The backend for a copilot in a browser tab."""


def main() -> None:
    try:
        _app(sys.argv[1:])(prog_name="tabmate")
    except TabmateError as error:
        print(f"tabmate: {plain(error.message)}", file=sys.stderr)
        sys.exit(SETUP_EXIT_CODE if isinstance(error, SetupError) else 1)

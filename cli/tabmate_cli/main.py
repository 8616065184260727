"""The `tabmate` command. A subcommand imports what it needs when it runs, so a process holds only its own service."""

import sys
from typing import Annotated

import typer

from tabmate.errors import SetupError, TabmateError
from tabmate_cli.analyze import analyze
from tabmate_cli.ask import ask
from tabmate_cli.check.command import FilesThenCommand, check
from tabmate_cli.check.judging import Judging
from tabmate_cli.compare.command import compare
from tabmate_cli.doctor import doctor
from tabmate_cli.fix.command import fix
from tabmate_cli.init import init
from tabmate_cli.serve import serve
from tabmate_cli.status import status
from tabmate_cli.supervisor import SETUP_EXIT_CODE
from tabmate_cli.terminal import plain
from tabmate_cli.tracing.command import trace
from tabmate_cli.up import up

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (up, ask, analyze, compare, init, doctor, status):
    app.command()(command)
# What follows the first word of the app's command is the app's, with or without `--`.
for runner, cls in ((trace, None), (fix, Judging)):
    app.command(cls=cls, context_settings={"allow_interspersed_args": False})(runner)
app.command(cls=FilesThenCommand)(check)
app.add_typer(serve, name="serve")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tabmate {version('tabmate')}")
        raise typer.Exit


@app.callback()
def _tabmate(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The backend for a copilot in a browser tab."""


def main() -> None:
    try:
        app(prog_name="tabmate")
    except TabmateError as error:
        print(f"tabmate: {plain(error.message)}", file=sys.stderr)
        sys.exit(SETUP_EXIT_CODE if isinstance(error, SetupError) else 1)

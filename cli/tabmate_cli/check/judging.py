"""The exit code of a command that gives a verdict: 1 means a new problem, and nothing else."""

import traceback
from typing import Any

import typer
from typer.core import TyperCommand

from tabmate.errors import SetupError, TabmateError


class Judging(TyperCommand):
    """Whatever goes wrong is a `SetupError`, which exits with 2."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.Exit:
            raise
        except TabmateError as error:
            raise SetupError(error.message) from None
        except KeyboardInterrupt:
            raise SetupError("Stopped, so nothing was judged.") from None
        except Exception:
            traceback.print_exc()
            raise SetupError("Nothing was judged, because of the fault above. Please report it.") from None

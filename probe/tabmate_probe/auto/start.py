"""The first thing that runs in each Python process of the command."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from tabmate_probe.auto.plan import TRIAL_VARIABLE, VARIABLE, Plan

# These only start the app, or install it.
_LAUNCHERS = {"conda", "hatch", "nox", "pdm", "pip", "pip3", "pipenv", "pipx", "poetry", "tox", "uv"}


def start() -> None:
    plan = Plan.from_environment()
    if plan is None or _is_launcher():
        return
    has_own_sdk = _is_installed("opentelemetry.sdk")
    if _is_installed("opentelemetry.trace"):
        _restore(plan.replaced)
    if sys.prefix not in plan.python_folders:
        plan.python_folders[sys.prefix] = _prepare(plan)
        os.environ[VARIABLE] = plan.to_json()
    folder = plan.python_folders[sys.prefix]
    if not folder:
        return
    # At the end of the path, so that the app's own version of any package wins.
    sys.path.append(folder)

    from tabmate_probe.auto.hooks import hook_imports

    hook_imports(plan, has_own_sdk=has_own_sdk)
    if plan.page_relay:
        from tabmate_probe.auto.pages.servers import hook_servers

        hook_servers(plan)
    if TRIAL_VARIABLE in os.environ:
        from tabmate_probe import trial

        trial.start(os.environ[TRIAL_VARIABLE])


def _is_launcher() -> bool:
    program = next((word for word in sys.orig_argv[1:] if not word.startswith("-")), "")
    return Path(program).name in _LAUNCHERS


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _restore(variables: dict[str, str | None]) -> None:
    """The app's own exporter goes on sending where it did."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _prepare(plan: Plan) -> str:
    """For an interpreter that the command line did not show, as behind `uv run`, `make` or a shell script."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name != VARIABLE}
    installer = subprocess.run(
        [*plan.installer, sys.executable],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=False,
    )
    # If it failed, it has said why.
    return str(json.loads(installer.stdout)) if installer.returncode == 0 else ""

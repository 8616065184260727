"""The environment in which a command runs traced."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import tabmate_probe
from tabmate.analysis.conventions import PROBE_ATTRIBUTES
from tabmate.errors import SetupError
from tabmate_cli.tracing import java, node, python
from tabmate_cli.tracing.digest_key import digest_key_file
from tabmate_cli.tracing.page_relay import PageEndpoint
from tabmate_cli.tracing.side_folders import say
from tabmate_probe.auto.plan import VARIABLE, Plan

_PROBE = Path(tabmate_probe.__file__).parent
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_PYTHON_LAUNCHERS = {"uv", "uvx", "poetry", "pdm", "pipenv", "hatch", "conda", "tox", "nox"}
_NODE = re.compile(r"\b(node|nodejs|npm|npx|yarn|pnpm)\b")


def traced_environment(
    command: list[str], endpoint: str, *, at_once: bool = False, pages: PageEndpoint | None = None
) -> dict[str, str]:
    """Installs what the app needs into side folders first, the first time.

    `endpoint` is plain HTTP, with no key. Without `pages`, browsers get the app's responses as they are.
    """
    program = _find_program(command[0])
    runner = _runner(program)
    root = Path.cwd()
    service = service_name()
    exporter = _exporter_variables(endpoint, service)
    plan = Plan(
        endpoint=endpoint,
        root=str(root),
        service=service,
        send_at_once=at_once,
        installer=[sys.executable, "-I", "-m", python.__name__],
        replaced={name: os.environ.get(name) for name in exporter},
        attributes=sorted(PROBE_ATTRIBUTES),
        key_file=str(digest_key_file()),
        page_relay=pages.relay if pages else "",
        page_notice=pages.notice if pages else "",
    )
    environment = os.environ | exporter
    environment.pop("TABMATE_TOKEN", None)
    # Any Python that the command starts, however indirectly, finds this and asks for its own side folders.
    environment["PYTHONPATH"] = _joined(os.pathsep, str(_PROBE / "boot"), os.environ.get("PYTHONPATH"))
    # Only Tabmate's private copy of OpenTelemetry reads this. The content type tells a stream from slow code.
    environment["TABMATE_OTEL_INSTRUMENTATION_HTTP_CAPTURE_HEADERS_SERVER_RESPONSE"] = "content-type"

    if _PYTHON.fullmatch(Path(runner).name):
        interpreter = python.inspect(runner)
        plan.python_folders[interpreter.prefix] = python.side_folder(interpreter)
    elif not java.is_named_in(command) and _may_start_node(command, runner, root):
        plan.node_folder = node.side_folder(runner)
        plan.node_has_sdk = node.has_own_sdk(root)
        if plan.node_has_sdk:  # its exporter goes on sending where it did
            environment = _with_own_exporter(environment, plan)
        preload = f"--require {json.dumps(str(_PROBE / 'node' / 'register.cjs'), ensure_ascii=False)}"
        environment["NODE_OPTIONS"] = _joined(" ", preload, os.environ.get("NODE_OPTIONS"))
    if may_start_java(command):
        environment = _with_java(environment, command, plan)
    return environment | {VARIABLE: plan.to_json()}


def service_name() -> str:
    return os.environ.get("OTEL_SERVICE_NAME") or _project_name(Path.cwd())


def may_start_java(command: list[str]) -> bool:
    """In a Java project, a script or `make` may. Python and Node are taken to run an app of their own."""
    name = Path(_runner(_find_program(command[0]))).name
    is_another = _PYTHON.fullmatch(name) or name in _PYTHON_LAUNCHERS or _NODE.fullmatch(name)
    return not is_another and (java.is_named_in(command) or java.is_a_project(Path.cwd()))


def _with_java(environment: dict[str, str], command: list[str], plan: Plan) -> dict[str, str]:
    """A script that only lies beside a build file may start no JVM, so it runs even if Java cannot be set up."""
    try:
        variables = java.variables(command, plan)
    except SetupError as error:
        if java.is_named_in(command):
            raise
        say(f"If this command starts Java, that is not traced. {error.message}")
        return environment
    return (environment if plan.node_folder else _with_own_exporter(environment, plan)) | variables


def _with_own_exporter(environment: dict[str, str], plan: Plan) -> dict[str, str]:
    kept = {name: value for name, value in environment.items() if name not in plan.replaced}
    return kept | {name: value for name, value in plan.replaced.items() if value is not None}


def _find_program(name: str) -> str:
    program = shutil.which(name)
    if program:
        return program
    if Path(name).is_file():
        raise SetupError(f"{name} is not a command. Put its interpreter first, as in: -- python {name}")
    raise SetupError(f"{name} was not found. Activate the app's environment, or give the command's full path.")


def _runner(program: str) -> str:
    """The interpreter that a script's first line names, or else the program itself."""
    if _PYTHON.fullmatch(Path(program).name) or Path(program).name in _PYTHON_LAUNCHERS:
        return program
    with suppress(OSError, ValueError), Path(program).open("rb") as script:
        first_line = script.readline(1024)
        if first_line.startswith(b"#!"):
            words = shlex.split(first_line[2:].decode())
            named = [word for word in words if Path(word).name != "env" and not word.startswith("-")]
            return (named and shutil.which(named[0])) or program
    return program


def _may_start_node(command: list[str], runner: str, root: Path) -> bool:
    if Path(runner).name in _PYTHON_LAUNCHERS:
        return False
    if _NODE.fullmatch(Path(runner).name):
        return True
    hinted = _NODE.search(" ".join(command)) or (root / "package.json").is_file()
    return bool(hinted and shutil.which("node"))


def _exporter_variables(endpoint: str, service: str) -> dict[str, str]:
    """For an app in any other language."""
    variables = {
        "OTEL_SERVICE_NAME": service,
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint,
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
    }
    defaults = {"OTEL_BSP_SCHEDULE_DELAY": "500", "OTEL_NODE_RESOURCE_DETECTORS": "env,host,os,process"}
    # Metrics and logs go on to a collector that the app has. Some SDKs read only the general variables.
    if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
        logs_exceptions = os.environ.get("OTEL_SEMCONV_EXCEPTION_SIGNAL_OPT_IN") == "logs"
        defaults |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint.removesuffix("/v1/traces"),
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_METRICS_EXPORTER": "none",
            # The app's log stays with it, unless it has asked for its exceptions to be sent as logs alone.
            "OTEL_LOGS_EXPORTER": "otlp" if logs_exceptions else "none",
            "OTEL_BLRP_SCHEDULE_DELAY": "500",
        }
    return variables | {name: os.environ.get(name, value) for name, value in defaults.items()}


def _project_name(root: Path) -> str:
    """Never the folder's name: a problem's id holds the service, and must be the same in every checkout."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        pyproject = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
        return str((pyproject.get("project") or pyproject["tool"]["poetry"])["name"])
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((root / "package.json").read_bytes())["name"])
    django_packages = sorted(wsgi.parent.name for wsgi in root.glob("*/wsgi.py"))
    return django_packages[0] if django_packages else java.project_name(root) or "app"


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))

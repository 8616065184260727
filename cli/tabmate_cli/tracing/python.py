"""The OpenTelemetry packages that match a Python app. Run as a module, it prepares them for the interpreter named."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from tabmate.errors import SetupError
from tabmate_cli.tracing.side_folders import install_once
from tabmate_probe.auto.libraries import LIBRARIES

# The releases of the instrumentations that the probe works with. An app with an old OpenTelemetry gets an old one.
_RELEASES = ">=0.41b0,<0.67b0"
_INSTRUMENTATION = "opentelemetry-instrumentation-"
_PACKAGES = "site-packages"  # by this name, the probe and whoever reads a stack trace know a library from the app

# Runs in the app's interpreter, however old that is.
_INSPECT = """
import json, sys
found = {"version": list(sys.version_info[:2]), "prefix": sys.prefix, "abi": "", "modules": [], "packages": {}}
if sys.version_info >= (3, 10):
    import importlib.metadata, importlib.util, sysconfig
    sys.path[:] = [entry for entry in sys.path if entry]
    found["abi"] = "%s %s" % (sysconfig.get_config_var("SOABI"), sysconfig.get_platform())
    found["modules"] = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
    for name in ("opentelemetry-api", "opentelemetry-sdk", "opentelemetry-instrumentation"):
        try:
            found["packages"][name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            pass
print("\\n" + json.dumps(found))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: list[int]
    prefix: str
    abi: str
    modules: list[str]  # those that it has, of the libraries that can be traced
    packages: dict[str, str]  # the versions of its own OpenTelemetry


def inspect(executable: str) -> Interpreter:
    modules = sorted({library.module.partition(".")[0] for library in LIBRARIES})
    try:
        result = subprocess.run(
            [executable, "-c", _INSPECT, *modules], stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        interpreter = Interpreter(executable, **json.loads(result.stdout.splitlines()[-1]))
    except (OSError, ValueError, IndexError, subprocess.CalledProcessError):
        raise SetupError(f"{executable} does not start. Check that the app runs without Tabmate.") from None
    if interpreter.version < [3, 10]:
        version = ".".join(map(str, interpreter.version))
        raise SetupError(f"{executable} is Python {version}. Run the app with Python 3.10 or later to trace it.")
    return interpreter


def side_folders(interpreter: Interpreter) -> list[str]:
    """In the order in which they go on the path."""
    names = sorted({lib.package for lib in LIBRARIES if lib.module.partition(".")[0] in interpreter.modules})
    folders = [_install(interpreter, f"OpenTelemetry for {', '.join(names)}", requirements(interpreter, names))]

    # The SDK must be of the API's own release, for which there may be no instrumentations yet.
    api = interpreter.packages.get("opentelemetry-api")
    if api and "opentelemetry-sdk" not in interpreter.packages:
        folders.insert(0, _install(interpreter, f"the OpenTelemetry SDK {api}", [f"opentelemetry-sdk=={api}"]))
    return folders


def requirements(interpreter: Interpreter, names: list[str]) -> list[str]:
    if "django" in names:
        names = [*names, "asgi"]  # without it, Django's instrumentor passes over requests that come through ASGI
    own = interpreter.packages
    releases = _RELEASES
    if "opentelemetry-instrumentation" in own:
        releases = f">=0.41b0,<={own['opentelemetry-instrumentation']}"
    sdk = f"opentelemetry-sdk<={own['opentelemetry-api']}" if "opentelemetry-api" in own else "opentelemetry-sdk"
    return [sdk, *(f"{_INSTRUMENTATION}{name}{releases}" for name in names)]


def _install(interpreter: Interpreter, label: str, packages: list[str]) -> str:
    # The installer runs in another folder, where a version manager's shim may choose another Python.
    executable = str(Path(interpreter.prefix, "bin", "python"))
    if not Path(executable).exists():
        executable = str(Path(interpreter.executable).absolute())

    def command(folder: Path) -> list[str]:
        options = ["--python", executable, "--target", str(folder / _PACKAGES), "--compile-bytecode"]
        return [find_uv_bin(), "pip", "install", *options, *packages]

    environment = dict(os.environ)
    if "PIP_INDEX_URL" in environment:
        environment.setdefault("UV_INDEX_URL", environment["PIP_INDEX_URL"])
    advice = "Check the network, or set UV_INDEX_URL to your package index."
    folder = install_once(label, [interpreter.abi, *packages], command, advice=advice, environment=environment)
    return str(Path(folder, _PACKAGES))


if __name__ == "__main__":
    try:
        print(json.dumps(side_folders(inspect(sys.argv[1]))))
    except SetupError as error:
        sys.exit(f"tabmate: {error.message}")

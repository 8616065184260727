"""The OpenTelemetry packages that match a Python app. Run as a module, it prepares them for the interpreter named."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from tabmate.errors import SetupError
from tabmate_cli.tracing.private_copy import make_python_private
from tabmate_cli.tracing.side_folders import install_once
from tabmate_probe.auto.libraries import LIBRARIES

_RELEASES = ">=0.66b0,<0.67b0"  # of the instrumentations that the probe works with
_INSTRUMENTATION = "opentelemetry-instrumentation"
_PACKAGES = "site-packages"  # by this name, the probe and whoever reads a stack trace know a library from the app

# Runs in the app's interpreter, however old that is.
_INSPECT = """
import json, sys
found = {"version": list(sys.version_info[:2]), "prefix": sys.prefix, "abi": "", "modules": []}
if sys.version_info >= (3, 10):
    import importlib.util, sysconfig
    sys.path[:] = [entry for entry in sys.path if entry]
    found["abi"] = "%s %s" % (sysconfig.get_config_var("SOABI"), sysconfig.get_platform())
    found["modules"] = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
print("\\n" + json.dumps(found))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: list[int]
    prefix: str
    abi: str
    modules: list[str]  # those that it has, of the libraries that can be traced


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


def side_folder(interpreter: Interpreter) -> str:
    names = {library.package for library in LIBRARIES if library.module.partition(".")[0] in interpreter.modules}
    label = f"OpenTelemetry for {', '.join(sorted(names))}"
    if "django" in names:
        names.add("asgi")  # without it, Django's instrumentor passes over requests that come through ASGI
    packages = [f"{_INSTRUMENTATION}{name}{_RELEASES}" for name in ("", *(f"-{name}" for name in sorted(names)))]

    # The installer runs in another folder, where a version manager's shim may choose another Python.
    executable = str(Path(interpreter.prefix, "bin", "python"))
    if not Path(executable).exists():
        executable = str(Path(interpreter.executable).absolute())

    def command(folder: Path) -> list[str]:
        options = ["--python", executable, "--target", str(folder / _PACKAGES), "--link-mode", "copy"]
        return [find_uv_bin(), "pip", "install", *options, *packages]

    def finish(folder: Path) -> None:
        make_python_private(folder / _PACKAGES)
        # Else an app that writes no bytecode would compile it all at every start.
        subprocess.run([executable, "-I", "-m", "compileall", "-qq", folder], capture_output=True, check=False)

    environment = dict(os.environ)
    if "PIP_INDEX_URL" in environment:
        environment.setdefault("UV_INDEX_URL", environment["PIP_INDEX_URL"])
    advice = "Check the network, or set UV_INDEX_URL to your package index."
    identity = [interpreter.abi, *packages]
    folder = install_once(label, identity, command, advice=advice, environment=environment, finish=finish)
    return str(Path(folder, _PACKAGES))


if __name__ == "__main__":
    try:
        print(json.dumps(side_folder(inspect(sys.argv[1]))))
    except SetupError as error:
        sys.exit(f"tabmate: {error.message}")

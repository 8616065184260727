"""Renaming an installed OpenTelemetry, as pip does with what it vendors, so that it can run beside the app's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from tabmate_probe.auto.libraries import PRIVATE_COPY

# The app's settings are for the app's OpenTelemetry, but for those that name the service or exclude an address.
_VARIABLES = {
    rb"(?<![A-Z_])OTEL_(?!SERVICE_NAME|RESOURCE_ATTRIBUTES|PYTHON_\{|PYTHON_EXCLUDED_URLS)": b"TABMATE_OTEL_",
}


def make_python_private(packages: Path) -> None:
    """The package's name is also in its entry points, and in the marks that it leaves on what it has instrumented."""
    names = {rb"opentelemetry": PRIVATE_COPY.encode(), rb"_otel_": b"_tabmate_otel_"}
    for folder in list(packages.glob("opentelemetry*")):
        _rename((*folder.rglob("*.py"), *folder.glob("METADATA"), *folder.glob("entry_points.txt")), names)
        folder.rename(folder.with_name(folder.name.replace("opentelemetry", PRIVATE_COPY)))


def make_node_private(folder: Path) -> None:
    """An instrumentation takes off any wrapper that has these marks. Global symbols are renamed as they are loaded."""
    marks = {rb"\b__(wrapped|original|unwrap|ot_middlewares)\b": rb"__tabmate_\1"}
    # Jest runs the app with a `Promise` and an `Error` of its own, and a query's span would never be ended.
    realms = {
        rb"(?<![.\w])(\w+) instanceof Promise\b": rb'(\g<0> || require("node:util").types.isPromise(\1))',
        rb"(?<![.\w])(\w+) instanceof Error\b": rb'(\g<0> || require("node:util").types.isNativeError(\1))',
    }
    _rename(folder.glob("node_modules/**/@opentelemetry/*/build/src/**/*.js"), marks | realms)


def _rename(files: Iterable[Path], names: dict[bytes, bytes]) -> None:
    for file in files:
        text = file.read_bytes()
        for pattern, name in (names | _VARIABLES).items():
            text = re.sub(pattern, name, text)
        file.write_bytes(text)

"""Renaming an installed OpenTelemetry, as pip does with what it vendors, so that it can run beside the app's own."""

import re
from pathlib import Path

from tabmate_probe.auto.libraries import PRIVATE_COPY

# The package, with its entry points and the marks that it leaves on what it has instrumented; and its variables, but
# for those that name the service or exclude an address.
_NAMES = re.compile(
    rb"opentelemetry|_otel_|(?<![A-Z_])OTEL_(?!SERVICE_NAME|RESOURCE_ATTRIBUTES|PYTHON_\{|PYTHON_EXCLUDED_URLS)"
)
_RENAMED = {b"opentelemetry": PRIVATE_COPY.encode(), b"_otel_": b"_tabmate_otel_", b"OTEL_": b"TABMATE_OTEL_"}


def make_private(packages: Path) -> None:
    for folder in list(packages.glob("opentelemetry*")):
        for file in (*folder.rglob("*.py"), *folder.glob("METADATA"), *folder.glob("entry_points.txt")):
            file.write_bytes(_NAMES.sub(lambda name: _RENAMED[name[0]], file.read_bytes()))
        folder.rename(folder.with_name(folder.name.replace("opentelemetry", PRIVATE_COPY)))

"""The stock auto-instrumentation for a Node app."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tabmate.errors import SetupError
from tabmate_cli.tracing.private_copy import make_node_private
from tabmate_cli.tracing.side_folders import install_once

_PACKAGES = ["@opentelemetry/api@1", "@opentelemetry/auto-instrumentations-node@0.81", "@jridgewell/trace-mapping@0.3"]
_SDKS = {
    *(f"@opentelemetry/{name}" for name in ("sdk-node", "sdk-trace", "sdk-trace-base", "sdk-trace-node")),
    *("@opentelemetry/auto-instrumentations-node", "@sentry/node", "@sentry/nextjs", "@vercel/otel", "dd-trace"),
}
_OLDEST = (18, 19)


def has_own_sdk(root: Path) -> bool:
    """Then Tabmate's leaves the global provider to it. It may come with a vendor's package, or from a workspace."""
    if any((folder / "node_modules" / sdk).is_dir() for folder in (root, *root.parents) for sdk in _SDKS):
        return True
    try:
        package = json.loads((root / "package.json").read_bytes())
        return not _SDKS.isdisjoint({*package.get("dependencies", ()), *package.get("devDependencies", ())})
    except (OSError, ValueError, AttributeError, TypeError):
        return False


def side_folder(runner: str) -> str:
    node = runner if Path(runner).name in ("node", "nodejs") else "node"
    version = subprocess.run([node, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
        raise SetupError(f"{node} is Node {version}. Run the app with Node 18.19 or later to trace it.")

    def command(folder: Path) -> list[str]:
        npm = shutil.which("npm")
        if npm is None:
            raise SetupError("npm was not found. Install it, since it fetches OpenTelemetry for a Node app.")
        return [npm, "install", "--prefix", str(folder), "--no-audit", "--no-fund", "--ignore-scripts", *_PACKAGES]

    advice = "Check the network, and `npm config get registry`."
    return install_once(
        "OpenTelemetry for Node", ["private", *_PACKAGES], command, advice=advice, finish=make_node_private
    )

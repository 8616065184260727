"""What `tabmate trace` does before and around the app. Nothing here installs anything."""

import json
import signal
import sys
from pathlib import Path

import pytest

from tests.probe.collector import Collector
from tests.support.tracing import run_tabmate


@pytest.fixture
def trace(unused_tcp_port):
    return lambda *command, **variables: run_tabmate(
        "trace", "--url", f"127.0.0.1:{unused_tcp_port}", "--", *command, **variables
    )


def refusal(result):
    assert result.returncode == 2
    return result.stderr.splitlines()[-1]


def test_any_command_gets_the_exporters_variables_and_keeps_its_exit_code(trace, unused_tcp_port):
    Path("pyproject.toml").write_text('[project]\nname = "shop"')
    result = trace("sh", "-c", "echo $OTEL_SERVICE_NAME $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT; exit 7")
    assert (result.returncode, result.stdout) == (7, f"shop http://127.0.0.1:{unused_tcp_port}/v1/traces\n")
    [line] = result.stderr.splitlines()
    assert "Tabmate is not running" in line


def test_a_signal_that_ends_the_app_ends_the_command(trace):
    assert trace("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_a_missing_command_gets_one_line(trace):
    result = trace("no-such-command")
    assert result.stderr.splitlines() == [refusal(result)]
    assert "no-such-command was not found" in result.stderr


def test_an_address_that_cannot_be_one_is_refused():
    assert "--url must be an address" in refusal(run_tabmate("trace", "--url", "http://[localhost", "--", "true"))


def test_a_script_whose_python_is_too_old_gets_one_line(trace, tmp_path):
    described = json.dumps({"version": [3, 8], "prefix": "/usr", "abi": "", "modules": []})
    for name, text in (("python3.8", f"#!/bin/sh\necho '{described}'"), ("server", f"#!{tmp_path}/python3.8\n")):
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    assert "is Python 3.8. Run the app with Python 3.10 or later" in refusal(trace("./server"))


def test_a_failed_install_gets_one_line_and_leaves_no_side_folder(trace, tmp_path):
    result = trace(sys.executable, "-c", "pass", xdg_cache_home=tmp_path, uv_cache_dir=tmp_path / "uv", uv_offline=1)
    assert "could not be installed. Check the network" in refusal(result)
    assert not any(path.is_dir() for path in tmp_path.glob("tabmate/tracing-*/*"))


def test_each_key_goes_only_to_the_host_that_it_is_for_and_tabmates_is_not_in_the_apps_environment():
    Path("app.py").write_text(
        "import os, urllib.request as web\n"
        "print(dict(os.environ))\n"
        "headers = {'Content-Type': 'application/json', 'X-Vendor': 'vendors-key'}\n"
        "web.urlopen(web.Request(os.environ['OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'], b'{}', headers))"
    )
    with Collector() as gateway:
        app = "sh", "-c", f"{sys.executable} -I app.py"
        keys = {"tabmate_token": "tabmates-key", "otel_exporter_otlp_headers": "X-Vendor=vendors-key"}
        result = run_tabmate("trace", "--url", gateway.url, "--", *app, **keys)
    [export] = gateway.exports
    assert "vendors-key" in result.stdout
    assert "tabmates-key" not in result.stdout
    assert export.headers["authorization"] == "Bearer tabmates-key"
    assert "x-vendor" not in export.headers

"""Against a stand-in for the model hub, in processes of their own, since its client reads its settings at import."""

import hashlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tabmate.runtime.downloads import build_once

WEIGHTS = b"w" * 2_000_000
FETCH = """
import sys
from tabmate.runtime.downloads import download
from tabmate.errors import TabmateError
try:
    print(len((download(sys.argv[1], ["onnx/weights", "config"], print) / "onnx/weights").read_bytes()))
except TabmateError as error:
    print(error.message)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(200 if self.path.startswith("/open/model/") else 403)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", hashlib.sha1(self.path.rpartition("/")[2].encode()).hexdigest())
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)

    def log_message(self, *_args):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}

        def fetch(repo, before=""):
            command = [sys.executable, "-c", before + FETCH, repo]
            return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.splitlines()

        server.requests, server.fetch = 0, fetch
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)


def test_a_download_says_its_size_and_the_next_needs_no_network(hub):
    said = hub.fetch("open/model")
    assert "Downloading open/model: 0% of 4 MB." in said
    assert said[-1] == str(len(WEIGHTS))

    hub.requests = 0
    assert hub.fetch("open/model") == [str(len(WEIGHTS))]
    assert hub.requests == 0


def test_a_refusal_is_one_sentence(hub):
    assert hub.fetch("closed/model") == ["closed/model could not be downloaded: the model hub answered 403."]


def test_without_the_local_extra_it_says_how_to_install_it(hub):
    [said] = hub.fetch("open/model", before="import sys; sys.modules['huggingface_hub'] = None")
    assert "pip install '.[local]'" in said


def test_a_folder_that_many_ask_for_together_is_built_once(cache):
    builds, together = [], threading.Barrier(6)

    def build(folder):
        builds.append(folder)
        (folder / "model").write_bytes(WEIGHTS)

    def ask(_):
        together.wait()
        return (build_once("model-v1", build) / "model").read_bytes()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(6))) == [WEIGHTS] * 6
    assert len(builds) == 1


def test_a_build_that_fails_leaves_nothing_to_be_mistaken_for_a_model(cache):
    def fail(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        build_once("model-v1", fail)
    folder = build_once("model-v1", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]

import shutil

import pytest

from tests.deploy.kubernetes.cluster import CHART, Namespace, start_control_plane
from tests.support.processes import Processes


@pytest.fixture(scope="session")
def kubeconfig(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("control-plane")) as processes:
        yield start_control_plane(processes)


@pytest.fixture
def namespace(kubeconfig):
    return Namespace(kubeconfig)


@pytest.fixture
def chart_with(tmp_path):
    """`chart_with({"tools.py": b"…"})` is a copy of the chart that has an agent folder named `agent`."""

    def copy(files):
        chart = shutil.copytree(CHART, tmp_path / "chart", dirs_exist_ok=True)
        for name, content in {"manifest.json": b'{"id": "t", "name": "T", "welcomeMessage": "Hi"}', **files}.items():
            file = chart / "agent" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return chart

    return copy

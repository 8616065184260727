"""What becomes of a page's report on its way from the app to Tabmate."""

import json
from pathlib import Path

import pytest

from tabmate_cli.tracing.page_files import ProjectFiles
from tabmate_cli.tracing.page_relay import as_the_apps

FILES = [
    "app/shop/static/js/cart.js",
    "app/staticfiles/js/cart.js",
    "app/public/menu.js",
    "app/src/App.tsx",
    "app/old/src/App.tsx",
    "app/web/src/Item.vue",
    "app/web/core.js",
    "app/node_modules/left/static/pad.js",
    "outside/secret.js",
]


@pytest.fixture
def files(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "app/linked").symlink_to(tmp_path / "outside")
    (tmp_path / "app/secret.js").symlink_to(tmp_path / "outside/secret.js")
    return ProjectFiles(tmp_path / "app")


def test_a_file_gets_the_projects_name_only_if_exactly_one_within_the_app_fits(files):
    served = {
        "/static/js/cart.js": "shop/static/js/cart.js",
        "/assets/js/cart.js": None,
        "/menu.js": "public/menu.js",
        "/static/admin/js/core.js": None,
        "/static/pad.js": None,
        "https://cdn.example/menu.js": None,
        "/linked/secret.js": None,
        "/../outside/secret.js": None,
        "/secret.js": None,
    }
    mapped = {
        "webpack://shop/./src/App.tsx": "src/App.tsx",
        "turbopack:///[project]/src/App.tsx": "src/App.tsx",
        "../../src/Item.vue?vue&type=script": "web/src/Item.vue",
        f"/@fs{Path.cwd()}/app/web/core.js": "web/core.js",
        f"file://{Path.cwd()}/app/web/core.js": "web/core.js",
        "/lib/core.js": None,
    }
    assert {name: files.path_of(name, is_mapped=False) for name in served} == served
    assert {name: files.path_of(name, is_mapped=True) for name in mapped} == mapped


def test_only_the_action_is_passed_on_and_under_the_apps_own_name(files):
    frames = [{"file": "/menu.js"}, {"file": "/menu.js", "is_inline": True}]
    report = {"tabmate_page": 1, "service": "other", "traces": ["a"], "view": {}, "action": {"stacks": [frames]}}
    assert json.loads(as_the_apps(json.dumps(report).encode(), "shop", files)) == {
        "tabmate_page": 1,
        "is_injected": True,
        "service": "shop",
        "action": {"stacks": [[{"file": "public/menu.js"}, frames[1]]]},
    }


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"action": 1}', b'{"action": {}}', b"[" * 5000], ids=len)
def test_what_is_no_report_is_dropped(files, body):
    assert as_the_apps(body, "shop", files) is None

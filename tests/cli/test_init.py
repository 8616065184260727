import json
import re
from pathlib import Path

import pytest

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import BadInput
from tabmate.runtime.settings import Settings
from tabmate_cli.init import init
from tests.support.provider import calls


def manifest(app_url=None, folder="my-shop_copilot"):
    init(Path(folder), app_url)
    return json.loads(Path(folder, "manifest.json").read_bytes())


def activates(app_url, pages):
    rule, *_ = manifest(app_url)["onHttpRequest"]
    return [page for page in pages if re.search(rule["condition"]["urlRegex"], page)]


def test_the_copilot_is_named_after_its_folder_and_has_an_id_of_its_own():
    one, other = manifest(), manifest(folder="elsewhere/my-shop_copilot")
    assert one["name"] == "My Shop"
    assert one["id"] != other["id"]


def test_without_an_app_no_page_activates_it():
    assert "onHttpRequest" not in manifest()


def test_the_rule_matches_the_app_and_nothing_that_only_looks_like_it():
    inside = ["https://app.example/", "https://app.example/orders?page=2"]
    outside = [
        "http://app.example/",
        "https://appxexample/",
        "https://app.example.evil.test/",
        "https://app.example:8443/",
        "https://app.example@evil.test/",
        "https://evil.test/?next=https://app.example/",
    ]
    assert activates("https://app.example", inside + outside) == inside


def test_a_path_narrows_the_rule():
    pages = [f"http://localhost:3000/{path}" for path in ("shop", "shop/a", "shop?a", "shopping", "")]
    assert activates("http://localhost:3000/shop/", pages) == pages[:3]


@pytest.mark.parametrize(
    ("typed", "requested"),
    [
        ("HTTP://LocalHost:3000", "http://localhost:3000/"),
        (' "https://app.example:443/" ', "https://app.example/"),
        ("https://app.example/?tab=1#top", "https://app.example/orders"),
        ("https://bücher.example/mein laden", "https://xn--bcher-kva.example/mein%20laden/"),
        ("http://[::1]:3000/a+(b)", "http://[::1]:3000/a+(b)/c"),
    ],
)
def test_the_address_may_be_typed_as_people_type_it(typed, requested):
    assert activates(typed, [requested]) == [requested]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "whole address"),
        ("localhost:3000", "whole address"),
        ("ftp://app.example", "whole address"),
        ("https://me:hunter2@app.example", "no user name or password"),
        ("https://*.app.example", "no wildcard"),
    ],
)
def test_a_wrong_address_is_refused_before_anything_is_written(typed, cause):
    with pytest.raises(BadInput, match=cause):
        init(Path("copilot"), typed)
    assert not Path("copilot").exists()


def test_nothing_is_overwritten_and_nothing_is_half_written():
    Path("tools.py").write_text("mine")
    with pytest.raises(BadInput, match=r"already holds tools\.py"):
        init(Path())
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"tools.py": "mine"}


def test_a_file_in_the_folders_place_is_named():
    Path("copilot").write_text("mine")
    with pytest.raises(BadInput, match="copilot could not be written"):
        init(Path("copilot"))


def test_the_command_that_it_prints_can_be_pasted(capsys):
    init(Path("my copilot"))
    assert "AGENT_DIR='my copilot' tabmate up" in capsys.readouterr().out


async def test_the_folder_is_a_working_copilot_with_tools_of_its_own(copilot, provider):
    init(Path("office"), "http://localhost:3000")
    assert load_agent_folder(Settings(agent_dir="office")).warnings == []
    client = await copilot(agent_dir="office")
    session = await client.session()

    answer = await client.ask(session, "How many days until 2030?")
    assert re.fullmatch(r"2030-01-01 (is in \d+ days|was \d+ days ago)\.", answer.text)
    assert not provider.requests

    provider.queue(calls(("back_to_top", {})), "Done.")
    [flow] = (await client.ask(session, "Take me up.")).flows
    assert flow["steps"][0] == {"action": "scroll", "selector": "body"}
    assert "You are a copilot in the user's browser tab." in provider.requests[0].text

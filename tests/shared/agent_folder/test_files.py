import re

import pytest

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings

MANIFEST = '{\n  "id": "a",\n  "name": "Café",\n  "welcomeMessage": "Hi"\n}\n'
PACKAGED_PROMPT = "You are Tabmate"


def read(folder, **settings):
    return load_agent_folder(Settings(agent_dir=folder, **settings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_are_read_however_an_editor_saved_them(folder, encoding, newline):
    (folder / "Manifest.JSON").write_text(MANIFEST, encoding=encoding, newline=newline)
    (folder / "PROMPT.md").write_text("Sé breve.\n\nSé amable.\n", encoding=encoding, newline=newline)
    agent = read(folder)
    assert (agent.manifest.name, agent.prompt, agent.warnings) == ("Café", "Sé breve.\n\nSé amable.", [])


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (MANIFEST.encode("cp1252"), "is not UTF-8 text"),
        (MANIFEST.encode("utf-16-le"), "is not UTF-8 text"),
        (b"", "the file is empty"),
        (MANIFEST.replace('"a"', "“a”").encode(), "line 2, column 9: Expecting value (at '“')"),
        (MANIFEST.replace('"', "'").encode(), "enclosed in double quotes"),
        (MANIFEST.replace('"Hi"', '"Hi",').encode(), "not valid JSON in line"),
        (MANIFEST.replace('"a",', '"a", // mine').encode(), "(at '/')"),
        (MANIFEST.replace("  ", "\u00a0").encode(), r"(at '\xa0')"),
        (MANIFEST.replace("Hi", r"app\.com").encode(), r"Invalid \escape"),
        (MANIFEST.replace("Hi", r"\ud83d").encode(), "unicode"),
        (MANIFEST.replace('"Hi"', r'"Hi", "x": ["\ud83d"]').encode(), "unicode"),
        (MANIFEST.replace('"Hi"', '"Hi", "id": "b"').encode(), '"id" is given twice'),
        (MANIFEST.replace('"Hi"', '"Hi", "x": NaN').encode(), "NaN is not JSON"),
        (MANIFEST[:-3].encode(), "not valid JSON"),
        (f"```json\n{MANIFEST}\n```".encode(), "(at '`')"),
        (b"[]", "must be one JSON object"),
        pytest.param(b"[" * 100_000, "recursion", id="deep"),
    ],
)
def test_a_manifest_that_cannot_be_read_gets_its_cause_named(folder, saved, cause):
    (folder / "manifest.json").write_bytes(saved)
    with pytest.raises(SetupError, match=rf"manifest\.json.*{re.escape(cause)}"):
        read(folder)


def test_a_manifest_kept_as_a_template_for_browser_copilots_agents_loads(folder):
    template = (
        '{% if openid_url %}"auth": {"url": "{{ openid_url }}"},{% endif %} "contactEmail": "{{ contact_email }}",'
    )
    (folder / "manifest.json").write_text("{" + template + MANIFEST[1:], encoding="utf-8")
    served = read(folder).served_manifest(Settings(contact_email="ops@a.test"))
    assert served["contactEmail"] == "ops@a.test"
    assert "auth" not in served


def test_a_wrong_agent_dir_says_what_to_do(folder):
    with pytest.raises(SetupError, match="there is no folder"):
        read(folder / "absent")
    with pytest.raises(SetupError, match=r"holds no manifest\.json\. `tabmate init`"):
        read(folder)
    (folder / "manifest.json.txt").touch()
    with pytest.raises(SetupError, match=r"Rename manifest\.json\.txt"):
        read(folder)
    with pytest.raises(SetupError, match="is a file"):
        read(folder / "manifest.json.txt")


def test_system_prompt_replaces_only_the_packaged_prompt(folder, load):
    assert load_agent_folder(Settings()).prompt.startswith(PACKAGED_PROMPT)
    assert load_agent_folder(Settings(system_prompt="Be terse.")).prompt == "Be terse."
    assert load().prompt.startswith(PACKAGED_PROMPT)
    assert load({"system_prompt": "Be terse."}).prompt == "Be terse."
    (folder / "prompt.md").write_text("Be mine.")
    agent = load({"system_prompt": "Be terse."})
    assert agent.prompt == "Be mine."
    assert agent.warnings[0].startswith("SYSTEM_PROMPT is not used")


def test_a_misnamed_file_is_pointed_out_and_the_packaged_one_serves(folder, load):
    (folder / "prompt.md.txt").write_text("Be mine.")
    (folder / "logo.jpg").touch()
    agent = load()
    assert agent.logo == load_agent_folder(Settings()).logo
    assert agent.warnings == [
        f"{folder / 'logo.jpg'} is not read. Rename it to logo.png.",
        f"{folder / 'prompt.md.txt'} is not read. Rename it to prompt.md.",
    ]


def test_a_logo_that_is_no_image_draws_a_warning(folder, load):
    (folder / "logo.png").write_text("version https://git-lfs.github.com/spec/v1")
    assert "is not a PNG image" in load().warnings[0]

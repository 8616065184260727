import json
import re

import pytest

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate_cli.init import init
from tests.support.processes import ROOT

APP = {"urlRegex": r"^https://app\.example\.com/"}
SIGN_IN = {"openid_url": "http://keycloak:8080/realms/a", "openid_client_id": "copilot"}


def rule(action=None, **condition):
    return {"condition": {**APP, **condition}, "actions": [action or {"recordInteraction": {}}]}


def served(agent, **settings):
    return agent.served_manifest(Settings(**settings))


def test_the_packaged_agent_polls_listens_and_can_be_stopped():
    agent = load_agent_folder(Settings())
    manifest = served(agent)
    assert agent.warnings == []
    assert agent.logo.startswith(b"\x89PNG")
    assert manifest["capabilities"] == ["transcripts", "stop"]
    assert manifest["pollInteractionPeriodSeconds"] > 0
    assert "auth" not in manifest
    assert {prompt.tool for prompt in agent.manifest.prompts} == {"traces", None}


def test_the_folders_that_the_project_writes_load_with_no_warning(tmp_path):
    init(tmp_path / "mine", "http://localhost:3000/app")
    for path in (tmp_path / "mine", ROOT / "examples/shop/agent"):
        agent = load_agent_folder(Settings(agent_dir=path))
        assert agent.warnings == []
        assert served(agent)["onHttpRequest"] == json.loads((path / "manifest.json").read_text())["onHttpRequest"]


def test_the_manuals_examples_load_with_no_warning(load):
    examples = re.findall(r"```json\n(.*?)```", (ROOT / "docs/own-copilot.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert load(**json.loads(example)).warnings == []


def test_the_spellings_of_the_extensions_readme_are_mended(load):
    manifest = served(
        load(
            capabilities=["transcript"],
            auth={"url": "https://id.example.com", "clientId": "c", "scopes": ["openid", "email"]},
            onSessionClose={"url": "${origin}${basePath}sessions/${sessionId}", "method": "patch"},
            onHttpRequest=[rule({"recordInteraction": {"url": "${origin}/t"}}, requestMethods=["POST"])],
        )
    )
    assert manifest["capabilities"] == ["transcripts", "stop"]
    assert manifest["auth"] == {"url": "https://id.example.com", "clientId": "c", "scope": "openid email"}
    assert manifest["onSessionClose"] == {
        "httpRequest": {"url": "${origin}/${basePath}/sessions/${sessionId}", "method": "PATCH"}
    }
    assert manifest["onHttpRequest"] == [
        rule({"recordInteraction": {"httpRequest": {"url": "${origin}/t"}}}, requestMethods=["post"])
    ]


def test_names_may_be_in_any_case(load):
    written = {"Condition": {"URLRegex": APP["urlRegex"], "resource_types": "mainFrame", "event": "ONCOMPLETED"}}
    agent = load(OnHTTPRequest=[{**written, "ACTIONS": [{"Activate": {}}]}], Tabmate={"Thresholds": {"SlowQueryMS": 5}})
    assert served(agent)["onHttpRequest"] == [rule({"activate": {}}, resourceTypes=["main_frame"], event="onCompleted")]
    assert agent.manifest.options.thresholds.slow_query_ms == 5


def test_tabmates_own_keys_reach_no_browser(load):
    agent = load(
        prompts=[{"name": "Go", "content": "go", "tool": "deploy", "arguments": {"token": "secret"}}],
        tabmate={"vocabulary": ["Kubectl"], "finishAbandonedAnswers": True},
        **{"$schema": "x", "_comment": "secret"},
    )
    assert (agent.manifest.prompts[0].tool, agent.manifest.prompts[0].arguments) == ("deploy", {"token": "secret"})
    assert agent.manifest.options.vocabulary == ["Kubectl"]
    assert set(served(agent)) == {"id", "name", "welcomeMessage", "contactEmail", "capabilities", "prompts"}
    assert served(agent)["prompts"] == [{"name": "Go", "text": "go", "content": "go"}]


def test_the_contact_is_the_folders_or_else_the_settings(load):
    assert served(load())["contactEmail"] == "support@example.com"
    assert served(load(), contact_email="ops@a.test")["contactEmail"] == "ops@a.test"
    assert served(load(contactEmail="support@example.com"), contact_email="ops@a.test")["contactEmail"] == "ops@a.test"
    assert served(load(contactEmail="me@a.test"), contact_email="ops@a.test")["contactEmail"] == "me@a.test"


def test_sign_in_is_announced_as_browsers_reach_it(load):
    assert served(load(), **SIGN_IN)["auth"] == {
        "url": "http://keycloak:8080/realms/a",
        "clientId": "copilot",
        "scope": "openid profile",
    }
    agent = load(SIGN_IN, auth={"url": "https://old.test", "clientId": "old", "scope": "openid own"})
    assert served(agent, **SIGN_IN)["auth"]["scope"] == "openid own"
    assert served(agent, **SIGN_IN, manifest_openid_url="http://localhost:8080/realms/a", openid_scope="s")["auth"] == {
        "url": "http://localhost:8080/realms/a",
        "clientId": "copilot",
        "scope": "s",
    }


def test_add_header_is_left_out_unless_the_folder_opts_in(load):
    header = {"addHeader": {"header": "X-Session", "value": "${sessionId}"}}
    rules = [rule(header), rule({**header, "activate": {}})]
    agent = load(onHttpRequest=rules)
    assert served(agent)["onHttpRequest"] == [rule({"activate": {}})]
    assert "onHttpRequest[0]: addHeader is left out" in agent.warnings[0]
    agent = load(onHttpRequest=rules, tabmate={"allowAddHeader": True})
    assert (served(agent)["onHttpRequest"], agent.warnings) == (rules, [])


@pytest.mark.parametrize(
    "pattern", [None, "", ".*", "^https?://", "^https://.*", "/api/", r".*/orders/\d+", "^https://[^/]+/(cart|pay)"]
)
def test_a_rule_that_matches_every_host_draws_a_warning(load, pattern):
    (warning,) = load(onHttpRequest=[rule(), rule(urlRegex=pattern)]).warnings
    assert "onHttpRequest[1] matches every host" in warning


@pytest.mark.parametrize(
    "pattern", ["https://myapp.com/.*", "^http://localhost:3000/api/", r"^https://(?<team>[\w-.]+)\.example\.com/[^]*"]
)
def test_a_rule_for_one_app_draws_none(load, pattern):
    assert load(onHttpRequest=[rule(urlRegex=pattern)]).warnings == []


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"colour": "red"}, ": colour is a field that neither"),
        ({"onHttpRequest": [rule(tabId=1)]}, "onHttpRequest[0].condition.tabId is a field that neither"),
        ({"onHttpRequest": [rule({"activate": {}})] * 2}, "onHttpRequest[1] never activates"),
        ({"auth": {"url": "https://id.test", "clientId": "c"}}, "no token is checked until OPENID_URL"),
        ({"tabmate": {"finishAbandonedAnswers": True}}, "needs pollInteractionPeriodSeconds"),
    ],
)
def test_what_would_silently_do_nothing_draws_a_warning(load, fields, warning):
    assert [warning in found for found in load(**fields).warnings] == [True]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"id": None}, "id: Field required"),
        ({"name": " "}, "name: must not be empty"),
        ({"welcomMessage": "Hi"}, '"welcomMessage" is not a field; did you mean "welcomeMessage"?'),
        ({"Name": "B"}, '"name" is given twice'),
        ({"pollInteractionPeriodSeconds": "often"}, "pollInteractionPeriodSeconds: Input should be a valid number"),
        ({"pollInteractionPeriodSeconds": -1}, "pollInteractionPeriodSeconds: Input should be greater"),
        ({"prompts": ["hello"]}, "prompts[0]: Input should be an object"),
        ({"prompts": [{"name": "a"}]}, "prompts[0].text: Field required"),
        ({"prompts": [{"name": "a", "text": "b"}] * 2}, 'prompts: two are named "a"'),
        ({"prompts": [{"name": "a", "text": "b", "arguments": {"c": 1}}]}, 'prompts[0]: has "arguments" but no "tool"'),
        ({"onHttpRequest": [rule(urlRegex="(?P<a>b)")]}, "onHttpRequest[0].condition.urlRegex: is not a JavaScript"),
        ({"onHttpRequest": [rule(urlRegex="*.example.com")]}, "urlRegex: is not a JavaScript"),
        ({"onHttpRequest": [rule(resourceTypes=["xhr"])]}, "condition.resourceTypes[0]: Input should be 'main_frame'"),
        ({"onHttpRequest": [rule(event="onDone")]}, "condition.event: Input should be 'onBeforeRequest'"),
        ({"onHttpRequest": [rule({"activat": {}})]}, 'onHttpRequest[0].actions[0]: "activat" is not a field'),
        ({"onHttpRequest": [rule({"explode": {}})]}, "onHttpRequest[0].actions[0]: must hold activate"),
        ({"onHttpRequest": [{"condition": APP}]}, "onHttpRequest[0].actions: Field required"),
        ({"onSessionClose": {}}, "onSessionClose.httpRequest: Field required"),
        ({"onSessionClose": {"url": "/bye"}}, "url: must start with ${origin}"),
        ({"onSessionClose": {"url": "${origin}/${session}"}}, "url: ${session} is none of"),
        ({"onSessionClose": {"url": "${origin}/${sessionId}/${sessionId}"}}, "holds ${sessionId} twice"),
        ({"tabmate": {"colour": "red"}}, "tabmate.colour: Extra inputs"),
        (
            {"tabmate": {"thresholds": {"slowQueryShare": 30}}},
            "tabmate.thresholds.slowQueryShare: Input should be less",
        ),
    ],
)
def test_any_other_mistake_names_its_file_and_field(load, folder, fields, problem):
    with pytest.raises(SetupError) as refusal:
        load(**fields)
    assert refusal.value.message.startswith(f"{folder / 'manifest.json'}: ")
    assert problem in refusal.value.message

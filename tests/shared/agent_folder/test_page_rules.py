"""The served rules relay the page script's reports from the team's own origins, and record nothing else of it."""

import pytest
from regress import Regex

from tabmate.agent_folder.manifest import Manifest
from tabmate.agent_folder.page_rules import with_page_rules

GATEWAY = "https://copilot.test/tabmate/"


def patterns(*rules):
    manifest = Manifest.model_validate({"id": "a", "name": "A", "welcomeMessage": "", "onHttpRequest": list(rules)})
    return [Regex(rule["condition"]["urlRegex"]) for rule in with_page_rules(list(rules), manifest, GATEWAY)]


def recording(pattern):
    return {"condition": {"urlRegex": pattern}, "actions": [{"recordInteraction": {}}]}


@pytest.mark.parametrize(
    "pattern",
    [
        r"^https://app\.test/",
        r"^https://app\.test([/?#]|$)",
        r"^https://app\.test/shop([/?#]|$)",
        r"^https:\/\/app\.test\/orders\/\d+$",
        r"^https?://(localhost:3000|app\.test)/api/(a|b)",
        r"^(?:https://other\.test/a|https://app\.test/b)/c",
        r"^https://other\.test/a|^https://app\.test/b",
        r"^https://app\.test(/shop)?$",
        r"^(?!.*/static/)https://[^/]*app\.test/(?!api)",
        r"app\.test/shop",
    ],
)
def test_reports_are_relayed_from_the_origin_that_a_rule_names_and_to_the_gateway(pattern):
    *_, relay = patterns(recording(pattern))
    relayed = ["https://app.test/_tabmate/page", f"{GATEWAY}_tabmate/page"]
    others = ["https://app.test/_tabmate/page.js", "https://app.test/?/_tabmate/page", "https://far.test/_tabmate/page"]
    assert [url for url in [*relayed, *others] if relay.find(url)] == relayed


@pytest.mark.parametrize("rules", [[], [recording("/api/orders")]])
def test_a_manifest_that_names_no_app_relays_from_this_machine_alone(rules):
    *_, relay = patterns(*rules)
    own = ["http://localhost:3000", "http://127.0.0.1:5173", "http://[::1]:8001", "https://shop.localhost"]
    origins = [*own, "https://far.test", "http://localhost.far.test", "http://127.0.0.1.far.test"]
    assert [origin for origin in origins if relay.find(f"{origin}/_tabmate/page")] == own


@pytest.mark.parametrize("pattern", [r"^https://app\.test/", r"^https://other\.test/|app\.test"])
def test_no_rule_records_a_request_of_the_scripts_own(pattern):
    rule, _ = patterns(recording(pattern))
    apps = ["/", "/api/orders?next=/_tabmate/", "/site.map/2"]
    paths = [*apps, "/_tabmate/page", "/_tabmate/page.js", "/app.js.map", "/app.js.map?v=2"]
    assert [path for path in paths if rule.find(f"https://app.test{path}")] == apps
    assert not rule.find("https://far.test/")

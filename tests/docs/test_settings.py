import re

from tabmate.runtime.settings import Settings
from tests.docs.pages import ROOT

ROWS = re.findall(r"^\| `([A-Z_]+)` \|([^|]*)\|", (ROOT / "docs/settings.md").read_text("utf-8"), re.MULTILINE)


def test_the_page_lists_exactly_the_settings_that_there_are():
    assert sorted(name.lower() for name, _ in ROWS) == sorted(Settings.model_fields)


def test_each_default_is_the_one_in_the_code():
    given = {name.lower(): default.strip(" `") for name, default in ROWS if "`" in default}
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    plain = {name: str(value).lower() for name, value in defaults.items() if isinstance(value, str | int | float)}
    assert given == plain

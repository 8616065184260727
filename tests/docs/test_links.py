import re
from itertools import pairwise

import pytest
from fastapi.routing import iter_route_contexts

from tabmate.runtime.settings import Settings
from tabmate_gateway.app import create_app
from tests.docs.pages import PAGES, ROOT, tokens


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    found = [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]
    return [link for link in found if "://" not in link]


def anchors(page):
    headings = [text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) - listed == set()


def test_the_api_page_lists_exactly_the_routes_that_there_are():
    routes = iter_route_contexts(create_app(Settings()).routes)
    table = (ROOT / "docs/api.md").read_text("utf-8").partition("## Routes")[2]
    served = {f"{method} {route.path_format}" for route in routes for method in route.methods - {"HEAD"}}
    assert set(re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) /\S*)`", table)) == served

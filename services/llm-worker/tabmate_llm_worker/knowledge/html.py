"""A web page's own content as Markdown, without the menus around it."""

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_NOT_CONTENT = "title, script, style, noscript, template, nav, svg, [role=navigation], [hidden], a.headerlink"
_AROUND_CONTENT = "body > header, body > footer"
_TO_MARKDOWN = MarkdownConverter(
    heading_style="atx", strip=["a", "img"], escape_asterisks=False, escape_underscores=False, table_infer_header=True
)


def as_markdown(html: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for element in page.select(_AROUND_CONTENT):
        if not element.h1:
            element.extract()
    content = page.select_one("main, [role=main]") or page
    markdown = _TO_MARKDOWN.convert_soup(content)
    needs_title = title and markdown.strip() and not content.h1
    return f"# {title}\n\n{markdown}" if needs_title else markdown

"""The remedy is said wherever its finding is."""

import json

from tabmate_cli.trace_view import print_reports
from tabmate_llm_worker.traces.digest import digest
from tests.support.trace_builders import analysed, request, span


def test_the_terminal_and_the_model_are_told_the_line_to_change(capsys):
    author = {"model": "Book", "module": "shop.models", "name": "author"}
    place = {"form": "query", "file": "shop/queries.py", "line": 41, "function": "shelf", "path": [author]}
    loop = json.dumps({"orm": "django", "result": 1, "how": "relation", "step": author, "places": [place]})
    tags = {"db.statement": "SELECT * FROM authors WHERE id = %s", "tabmate.loop": loop}
    trace = analysed(request(5, *(span("query", n, 1, kind="client", tags=tags) for n in range(3))))

    print_reports(iter([trace]), 1)

    for said in (capsys.readouterr().out, digest(trace)):
        assert 'shop/queries.py:41 in shelf: select_related("author")' in said

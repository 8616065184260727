"""A finding's place in the code, and the id of its problem."""

import pytest

from tests.support.trace_builders import analysed, fetch, flatten, loop, otlp, query, report_on, request

STACKS = {
    "shop/views.py:12 in total": """Traceback (most recent call last):
  File "shop/urls.py", line 3, in route
    return total(key="hunter2")
  File "shop/views.py", line 12, in total
    return rows.get()
           ^^^^^^^^^^
  File "/srv/venv/lib/python3.12/site-packages/django/db/query.py", line 649, in get
    raise Error
  File "<frozen importlib._bootstrap>", line 1, in _load
IntegrityError: duplicate key value violates unique constraint
DETAIL:  Key (email)=(hunter2) already exists.""",
    "/srv/tokens.js:12 in total": """Error: password=hunter2
    at Query.run (/srv/node_modules/sequelize/query.js:50:25)
    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)
    at async total (file:///srv/tokens.js:12:5)
    at /srv/app.js:3:1""",
    "Cart.java:12 in com.shop.Cart.total": """jakarta.servlet.ServletException: token=hunter2
\tat com.shop.Filter.run(Filter.java:3)
Caused by: java.lang.IllegalStateException
\tat java.base/java.util.Optional.get(Optional.java:143)
\tat org.hibernate.Session.find(Session.java:9)
\tat com.shop.Cart$$SpringCGLIB$$0.total(<generated>)
\tat com.shop.Cart.total(Cart.java:12)
\t... 40 more""",
    "C:\\shop\\Cart.cs:12 in Shop.Cart.Total": """Npgsql.PostgresException: Pwd=hunter2;
   at Npgsql.NpgsqlCommand.ExecuteReader(Boolean async, CancellationToken cancellationToken)
   at Microsoft.EntityFrameworkCore.Query.MoveNext() in /_/src/Query.cs:line 4
   at Shop.Cart.Total(Int32 id) in C:\\shop\\Cart.cs:line 12""",
    "/srv/app/cart.rb:12 in Cart#total": """/gems/pg-1.5/lib/pg.rb:7:in `exec': secret: hunter2 (PG::Error)
\tfrom /srv/app/cart.rb:12:in 'Cart#total'
\tfrom /srv/app/main.rb:3:in `run'""",
}


@pytest.mark.parametrize("place", STACKS)
def test_the_apps_own_deepest_frame_is_the_place_and_the_stack_is_kept_masked(place):
    document = otlp(flatten(request(5, error="")))
    fields = {"exception.type": "Boom", "exception.stacktrace": STACKS[place]}
    event = {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]}
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["events"] = [event]
    [trace] = report_on(document).traces
    code = trace.findings[0].code
    assert str(code) == place
    assert any(code.file in line and "12" in line for line in trace.spans[0].stack.splitlines())
    assert "hunter2" not in trace.model_dump_json()


@pytest.mark.parametrize(
    ("statement", "place"),
    [
        ("SELECT 1 /*controller='order_list',db_driver='psycopg',route='orders/'*/", "order_list"),
        ("SELECT 1 /*file='%%2Fsrv%%2Fcart.js%%3A12%%3A5'*/", "/srv/cart.js:12"),
        (
            "SELECT 1 /*action='show',controller='carts',source_location='app%2Fcart.rb%3A12'*/",
            "app/cart.rb:12 in carts.show",
        ),
        ("-- File: C:\\shop\\Cart.cs:12\n\nSELECT 1", "C:\\shop\\Cart.cs:12"),
        ("SELECT 1 /* a note */", "None"),
    ],
)
def test_a_statements_comment_gives_the_place(statement, place):
    assert str(analysed(request(1100, query(statement, 0, 1000))).findings[0].code) == place


def problem(count=20, name="GET /orders/1", file="/home/a/cart.py", line=3, function="total", table="items"):
    calls = loop(count, ms=1)
    for call in calls:
        call.tags["db.statement"] = call.tags["db.statement"].replace("items", table)
        call.tags |= {"code.filepath": file, "code.lineno": line, "code.function": function}
    return analysed(request(90, *calls, name=name)).findings[0].problem


def test_a_problem_keeps_its_id_whatever_the_values_counts_lines_or_machine():
    assert problem() == problem(count=50, name="GET /orders/2", file="C:\\build\\7\\cart.py", line=9)


def test_another_cause_or_place_is_another_problem():
    others = [problem(name="GET /carts"), problem(file="order.py"), problem(function="tax"), problem(table="tags")]
    assert len({problem(), *others}) == 5


def test_a_failure_keeps_its_id_whatever_its_values_or_host_but_not_whatever_its_type():
    def failure(host, message):
        return analysed(request(9, fetch(f"http://{host}/pay", 1, 5, error=message), error="")).findings[0].problem

    assert failure("a:81", "KeyError: 'ann'") == failure("b:82", "KeyError: 'bob'") != failure("a:81", "OSError: no")

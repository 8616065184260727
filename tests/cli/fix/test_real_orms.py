"""Real Django and SQLAlchemy apps, on the oldest release of each that is known and on the newest that installs."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.cli.tracing.environments import environment
from tests.support.commands import TABMATE
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

APPS = Path(__file__).parent / "apps"
LIBRARIES = ["djangorestframework", "flask", "fastapi", "httpx2", "aiosqlite", "pytest"]
OLDEST = ["django==4.2.*", "sqlalchemy[asyncio]==1.4.*", "flask-sqlalchemy<3.1"]
NEWEST = ["django", "sqlalchemy[asyncio]", "flask-sqlalchemy"]

AUTHOR = "Book.author", 'select_related("author")'
DJANGO = {
    **dict.fromkeys(["plain", "helper", "manager", "base_query", "paginated", "listed", "streamed", "stale"], AUTHOR),
    **dict.fromkeys(["inherited", "any_model", "partly"], AUTHOR),
    **dict.fromkeys(["sliced", "exchanged"], ("Book.tags", 'prefetch_related("tags")')),
    "admin/shop/book/": AUTHOR,
    "api": ("Book.author, Book.tags", 'select_related("author").prefetch_related("tags")'),
    "nested": ("Author.country, Author.books", 'select_related("country").prefetch_related("books__tags")'),
    "joined": ("Author.country", 'select_related("author__country")'),
    "reverse": ("Author.portrait", 'select_related("portrait")'),
    "generic": ("Note.about", 'prefetch_related("about")'),
    "shared": ("Book.tags", 'prefetch_related("tags")'),
    "prefetch_call": ("Book.tags", 'prefetch_related_objects(…, "tags")'),
    "one_object": ("Book.author", 'prefetch_related("book_set__author")'),
    "deferred": ("Book.blurb", 'only(…, "blurb")'),
    "counted": (
        "Book.review_set, Book.tags",
        'annotate(review_count=Count("review", distinct=True), tags_count=Count("tags", distinct=True))'
        '.order_by("-title")',
    ),
    "counted_elsewhere": (
        "Book.review_set",
        'annotate(review_count=Count("review", distinct=True)).order_by("-title")',
    ),
    "exists": ("Book.review_set", "annotate(has_review=Exists(…))"),
    "bypassed": ("Book.review_set", 'prefetch_related(Prefetch("review_set", queryset=…, to_attr="…"))'),
    "written": ("shop_review", "bulk_create(…)"),
    "written_raw": ("shop_book", None),
    "invariant": (None, "Run it once, before the loop"),
    "by_key": (None, None),
    "lazily": (None, None),
}
SQLALCHEMY = {
    "nested": ("Post.user", "options(joinedload(Post.user).joinedload(User.team))"),
    "helper": ("Post.comments", "options(selectinload(Post.comments))"),
    "legacy": ("Post.user", "options(joinedload(Post.user))"),
    "awaited": ("Post.user", "options(joinedload(Post.user))"),
    "model_query": ("Draft.user", "options(joinedload(Draft.user))"),
    "after_join": ("User.team", "options(joinedload(Post.user).joinedload(User.team))"),
    "after_selectin": ("Comment.user", "options(selectinload(Post.comments).joinedload(Comment.user))"),
    "deferred": ("Post.body", "options(undefer(Post.body))"),
    **dict.fromkeys(["inherited", "any_model"], ("Post.user", "options(joinedload(Post.user))")),
    "expired": ("Post", "Commit before the rows are fetched, or after they are used"),
    "counted": (None, None),
    "awaited_get": (None, None),
}


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("newest"), *LIBRARIES, *NEWEST)


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("oldest"), *LIBRARIES, *OLDEST)


@pytest.fixture(params=["oldest", "newest"])
def scripts(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def _apps(tmp_path):
    shutil.copytree(APPS, tmp_path, dirs_exist_ok=True)


def django_tests(scripts, *pages):
    return (
        scripts / "python",
        "manage.py",
        "test",
        *([f"shop.pages.Pages.test_{page}" for page in pages] or ["shop.pages"]),
    )


def remedies(command, folder):
    result = run_tabmate("check", "--format", "json", "--", *command, cwd=folder)
    assert result.stdout, result.stderr
    assert "could not" not in result.stderr
    problems = [one for one in json.loads(result.stdout)["problems"] if one["new"]]
    found = {one["route"].removeprefix("GET ").removeprefix("/"): one["remedy"] for one in problems}
    assert len(found) == len(problems)
    assert all(len(one["tests"]) == 1 and "test_" in one["tests"][0] for one in problems)
    return found


def mark_on(folder, remedy):
    return Path(folder, remedy["file"]).read_text().splitlines()[remedy["line"] - 1].rpartition("# ")[2]


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_each_django_loop_of_three_rows_names_its_change_and_line_and_no_healthy_page_is_reported(scripts):
    found = remedies(django_tests(scripts), "django_app")

    assert {page: (one["subject"], one["change"]) for page, one in found.items()} == DJANGO
    assert [mark_on("django_app", remedy) for remedy in found.values()] == list(found)


def test_each_sqlalchemy_loop_of_three_rows_names_its_change_and_line_and_no_healthy_page_is_reported(scripts):
    found = remedies((scripts / "pytest", "pages.py"), "sqlalchemy_app")

    assert {page: (one["subject"], one["change"]) for page, one in found.items()} == SQLALCHEMY
    assert [mark_on("sqlalchemy_app", remedy) for remedy in found.values()] == list(found)


def test_a_django_patch_has_all_that_is_proved_and_leaves_out_the_change_that_alters_a_response(newest):
    before = files("django_app")
    result = run_tabmate("fix", "--", *django_tests(newest), cwd="django_app")

    assert result.returncode == 1, result.stderr
    assert files("django_app") == before
    assert "GET nested: 10 → 3 queries" in result.stderr
    assert re.search(r"Left out: Book.author in GET stale\n.*test_stale has another body", result.stderr)
    assert "in partly: select_related" not in result.stderr  # that part of its loop is proved
    assert len(re.findall(r"Run \d+: the whole command", result.stderr)) <= 4
    assert 'queries.catalogue().prefetch_related("tags")' in result.stdout  # in the helper, it costs /titles a query

    subprocess.run(["git", "apply"], input=result.stdout, text=True, cwd="django_app", check=True)
    left = remedies(django_tests(newest), "django_app")
    assert sorted(left) == ["by_key", "bypassed", "invariant", "lazily", "partly", "stale", "written", "written_raw"]


def test_a_sqlalchemy_patch_is_written_with_its_imports_and_the_accepted_problems_do_not_count(scripts):
    command = scripts / "pytest", "pages.py"
    unwritable = "-k", "expired or counted or async or any_model or model_query"
    run_tabmate("check", "--update-baseline", "--", *command, *unwritable, cwd="sqlalchemy_app")

    result = run_tabmate("fix", "--apply", "--", *command, cwd="sqlalchemy_app")

    assert result.returncode == 0, result.stderr
    assert "+from sqlalchemy.orm import joinedload, selectinload, undefer" in result.stdout
    assert "# awaited\n" not in result.stdout
    assert remedies(command, "sqlalchemy_app") == {}


def test_a_script_is_patched_and_no_difference_hides_in_a_header_a_download_or_a_random_fixture(newest):
    result = run_tabmate("fix", "--", newest / "python", "club.py", cwd="script_app")

    assert result.returncode == 1, result.stderr
    added = [line for line in result.stdout.splitlines() if line.startswith("+ ")]
    assert len(added) == 4, result.stderr
    assert 'Player.objects.select_related("team")' in added[0]
    assert 'get_list_or_404(Coach.present.select_related("team"))' in added[1]
    assert 'select_for_update().prefetch_related("team")' in added[2]
    assert 'prefetch_related("team")  # reordered' in added[3]
    for page, reason in {"header": "other headers", "download": "another body", "stream": "to the end"}.items():
        assert re.search(rf"Left out: Player.team in GET {page}\n.*{reason}", result.stderr)


def test_a_test_that_counts_queries_may_fail_at_first_if_the_patch_mends_it(newest):
    counting = "from shop.pages import Pages\nclass Counts(Pages):\n    def test_count(self):\n"
    counting += "        with self.assertNumQueries({}):\n            self.client.get('/plain')\n"
    counting += "        self.client.get('/titles')\n"
    results = []
    for name, queries in (("mended", 1), ("hopeless", 0)):
        Path(f"django_app/{name}.py").write_text(counting.format(queries))
        command = newest / "python", "manage.py", "test", f"{name}.Counts.test_count"
        results.append(run_tabmate("fix", "--", *command, cwd="django_app"))
    mended, hopeless = results

    assert mended.returncode == 0, mended.stderr
    assert 'Book.objects.select_related("author")  # plain' in mended.stdout
    assert (hopeless.returncode, hopeless.stdout) == (2, "")
    assert "test_count fails, also with the changes" in hopeless.stderr


def test_a_file_behind_a_link_is_not_changed(newest):
    Path("django_app/shop/queries.py").rename("queries.py")
    Path("django_app/shop/queries.py").symlink_to("../../queries.py")
    before = files(".")

    result = run_tabmate("fix", "--apply", "--", *django_tests(newest, "helper"), cwd="django_app")

    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert files(".") == before


def test_a_patch_that_did_not_run_is_not_proved(newest):
    """`run_path` reads the file itself, so its patched form is never loaded."""
    pages = Path("sqlalchemy_app/pages.py")
    pages.write_text(pages.read_text() + '\napp.test_client().get("/model_query").json\n')

    code = f"import runpy; runpy.run_path({str(pages.resolve())!r}, run_name='__main__')"
    result = run_tabmate("fix", "--", newest / "python", "-c", code, cwd="sqlalchemy_app")

    assert (result.returncode, result.stdout) == (1, "")
    assert "the patched file was not the one that ran" in result.stderr


def test_stopping_it_in_a_patched_run_changes_no_file_and_leaves_no_response_behind(newest, tmp_path, monkeypatch):
    before = files("django_app")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    command = *TABMATE, "fix", "--apply", "--", *django_tests(newest, "plain")
    with subprocess.Popen(command, cwd="django_app", stderr=subprocess.PIPE, text=True) as process:
        assert any("Run 2: " in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        process.communicate()

    assert process.returncode != 0
    assert files("django_app") == before
    assert files("temporary") == {}


def test_a_proving_run_that_lost_spans_proves_nothing(newest):
    """From its second run on, the command also sends an export that cannot be read."""
    damaged = 'curl -s --noproxy "*" --json "{" "$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"'
    script = f'if [ -e ../ran ]; then {damaged}; fi; touch ../ran; exec "$@"'
    command = "sh", "-c", script, "-", *django_tests(newest, "plain")
    result = run_tabmate("fix", "--", *command, cwd="django_app", path=f"{newest}:{os.environ['PATH']}")
    assert (result.returncode, result.stdout) == (2, "")
    assert "So nothing was proved" in result.stderr

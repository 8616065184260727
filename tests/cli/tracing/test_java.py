"""Java apps under `trace` and `check`, with the stock agent. Those not marked `install` start no JVM."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote

import platformdirs
import pytest
from msgspec.structs import replace

import tabmate_probe
from tabmate.analysis.call_sites import from_attributes
from tabmate.analysis.check.verdict import judge
from tabmate.analysis.examining import analyze
from tabmate.analysis.fix.changes import Workspace
from tabmate.analysis.fix.needs import needs_of
from tabmate.analysis.fix.trials import read_trial
from tabmate.analysis.formats import read
from tabmate.analysis.remedies import hibernate
from tabmate.analysis.row_loops import Place, RowLoop, Step
from tabmate.analysis.thresholds import Thresholds
from tabmate.errors import SetupError
from tabmate_cli.tracing import java, maven
from tabmate_cli.tracing.launch import traced_environment
from tests.cli.tracing.environments import APPS
from tests.probe.collector import Collector
from tests.support.recordings import recorded
from tests.support.tracing import run_tabmate

needs_java = pytest.mark.skipif(not (shutil.which("javac") and shutil.which("mvn")), reason="needs a JDK and Maven")
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SECRET = "xK9fT2qLm8ZrW4vBn7YcH3sD"
SHOP = "src/main/java/shop/Shop.java"
JAR = maven.Artifact("org.example", "agent", "1", hashlib.sha256(b"a jar").hexdigest())


def line_of(file, comment):
    lines = Path(file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A repository on loopback that wants a password, named in the settings of a new home. Yields its files."""
    files = {f"/m2/{JAR.path}": b"a jar"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == f"Basic {b64encode(b'team:sesame').decode()}"
            self.send_response(401 if not is_known else 200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        (tmp_path / ".m2").mkdir()
        (tmp_path / ".m2" / "settings.xml").write_text(
            f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0"><mirrors>
            <mirror><id>rest</id><mirrorOf>*, !central</mirrorOf><url>{url}/other</url></mirror>
            <mirror><id>ours</id><mirrorOf>external:*</mirrorOf><url> {url}/m2/ </url></mirror></mirrors>
            <servers><server><id>ours</id><username>team</username><password>${{env.WORD}}</password></server></servers>
            </settings>""",
            encoding="utf-8-sig",
        )
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("WORD", "sesame")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield files
        server.shutdown()


def test_the_agent_comes_from_the_users_mirror_or_from_mavens_own_copy(mirror, tmp_path):
    maven.fetch(JAR, tmp_path / "first.jar", ["mvn"])
    copy = tmp_path / ".m2" / "repository" / JAR.path
    copy.parent.mkdir(parents=True)
    (tmp_path / "first.jar").rename(copy)
    mirror.clear()
    maven.fetch(JAR, tmp_path / "second.jar", ["mvn"])
    assert (tmp_path / "second.jar").read_bytes() == b"a jar"


def test_a_wrong_digest_and_a_failed_download_each_say_what_to_do(mirror, tmp_path):
    mirror[f"/m2/{JAR.path}"] = b"another jar"
    with pytest.raises(SetupError, match=r"wrong SHA-256, so it was not used. Check the mirror"):
        maven.fetch(JAR, tmp_path / "agent.jar", ["mvn"])
    mirror.clear()
    with pytest.raises(SetupError, match=r"answered 404.*mvn dependency:get -Dartifact=org.example:agent:1$"):
        maven.fetch(JAR, tmp_path / "agent.jar", ["mvn"])


def test_a_missing_jdk_gets_one_line(tmp_path):
    (tmp_path / "mvnw").write_text("#!/bin/sh\n")
    (tmp_path / "mvnw").chmod(0o755)
    result = run_tabmate("check", "--", "./mvnw", cwd=tmp_path, path=tmp_path, java_home="", xdg_cache_home=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert "needs a JDK, 11 or later" in line


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("${env.WORD}", "{sesame=}", "answered 401. Check the password"),
        ("> http://", ">${env.NOT_SET}", "no HTTP address. Check the variables"),
        ("<settings", '<?xml version="1.0" encoding="GBK"?><settings', "Save it as UTF-8"),
    ],
)
def test_settings_that_cannot_be_used_name_the_cause(mirror, tmp_path, old, new, advice):
    settings = tmp_path / ".m2" / "settings.xml"
    settings.write_text(settings.read_text("utf-8-sig").replace(old, new))
    with pytest.raises(SetupError, match=advice) as raised:
        maven.fetch(JAR, tmp_path / "agent.jar", ["mvn"])
    assert "sesame" not in raised.value.message


def test_settings_may_be_named_in_maven_args(mirror, tmp_path, monkeypatch):
    settings = (tmp_path / ".m2" / "settings.xml").rename(tmp_path / "ci.xml")
    (tmp_path / ".m2" / "settings.xml").write_text("not these")
    monkeypatch.setenv("MAVEN_ARGS", f"-B -s {settings}")
    maven.fetch(JAR, tmp_path / "agent.jar", ["mvn"])
    assert (tmp_path / "agent.jar").read_bytes() == b"a jar"


def test_a_script_beside_a_pom_runs_without_a_jdk(tmp_path, monkeypatch, capsys):
    (tmp_path / "pom.xml").write_text('<?xml version="1.0" encoding="GBK"?><project/>')
    (tmp_path / "serve").write_text("#!/bin/sh\n")
    (tmp_path / "serve").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    for name in ("PATH", "JAVA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    environment = traced_environment(["./serve"], "http://127.0.0.1:1/v1/traces")
    assert environment["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] == "http://127.0.0.1:1/v1/traces"
    assert "TABMATE_JAVA" not in environment
    assert "not traced. Tracing a Java app needs a JDK" in capsys.readouterr().err


@pytest.mark.install
@needs_java
def test_of_two_classes_with_one_name_that_of_the_running_module_is_named(tmp_path):
    root, modules = tmp_path / "my work" / "app", ["app", "api", "orders/api", "orders", "bücher+"]
    files = [f"{module}/src/main/java/shop/Main.java" for module in modules]
    for file in files:
        (root / file).parent.mkdir(parents=True)
        (root / file).touch()
    (tmp_path / "Find.java").write_text(
        """package tabmate.extension;
        class Find { public static void main(String[] words) {
            Sources sources = new Sources(java.nio.file.Path.of(words[0]));
            for (int at = 1; at < words.length; at++) System.out.println(sources.find("shop/Main.java", words[at]));
        } }"""
    )
    sources = Path(tabmate_probe.__file__).parent / "java" / "extension" / "Sources.java"
    subprocess.run(["javac", "-d", tmp_path, sources, tmp_path / "Find.java"], check=True)
    places = [quote(f"{root}/{module}/target/classes/", safe="/+") for module in modules]
    command = ["java", "-cp", tmp_path, "tabmate.extension.Find", root, *places]
    found = subprocess.check_output(command, encoding="utf-8", env=os.environ | {"LC_ALL": "C.UTF-8"})
    assert found.splitlines() == [f"[{file}]" for file in files]


def test_a_package_called_vendor_is_the_apps_own():
    assert from_attributes({"file": "src/main/java/shop/vendor/Vendors.java", "function": "Vendors.list"})


def load(*path, paged=False):
    steps = tuple(Step("Owner", "", name.rstrip("*"), many=name.endswith("*")) for name in path)
    place = Place("query", "Owners.java", 9, "Owners.list", path=steps)
    return RowLoop("hibernate", 1, "relation", steps[-1], places=(place,), repository="Owners.findAll", paged=paged)


@pytest.mark.parametrize(
    ("loops", "change"),
    [
        ([load("city"), load("pets*")], '@EntityGraph(attributePaths = {"city", "pets"}) on Owners.findAll'),
        ([load("pets*"), load("cars*")], "@BatchSize(size = 50) on Owner.pets, Owner.cars"),
        (
            [load("city", paged=True), load("pets*", paged=True)],
            '@EntityGraph(attributePaths = {"city"}) on Owners.findAll, and @BatchSize(size = 50) on Owner.pets',
        ),
    ],
)
def test_no_join_is_advised_that_hibernate_would_refuse_or_page_in_memory(loops, change):
    assert hibernate.diagnose(loops)[0].change == change


def test_fix_leaves_java_alone_and_says_so():
    spans = read(recorded("spring", "spring-collection-n1")).spans
    spans = [replace(span, row_loop=load("pets*")) if "from book" in span.statement else span for span in spans]
    problems = {verdict.id for verdict in judge(spans, Thresholds(), fail_on_timed=False)}
    [need] = needs_of(read_trial([], spans, passed=True), problems, Thresholds(), Workspace(pytest.fail))
    assert need.changes == []
    assert "only Python" in need.refusals[0]


@pytest.mark.install
@pytest.mark.timeout(600)
@needs_java
def test_check_names_the_lines_and_remedies_of_a_spring_boot_app(tmp_path):
    app = shutil.copytree(APPS / "spring", tmp_path / "app")
    command = ["mvn", "--batch-mode", "--quiet", "test"]
    result = run_tabmate("check", "--format", "json", "--", *command, cwd=app, java_tool_options=QUICK)
    assert result.returncode == 1, result.stderr
    problems = json.loads(result.stdout)["problems"]
    new = {one["route"]: one for one in problems if one["new"]}

    def at(place):
        return place["file"], place["line"]

    def line(comment):
        return SHOP, line_of(app / SHOP, comment)

    assert set(new) == {"GET /books", "GET /authors", "GET /page", "GET /awards", "GET /price/{text}"}
    books, authors, awards = (new[f"GET /{name}"] for name in ("books", "authors", "awards"))
    assert (at(books["code"]), at(books["remedy"])) == (line("loads a book's author"), line("reads the books"))
    assert books["remedy"]["subject"] == "Book.author"
    assert books["remedy"]["change"] == '@EntityGraph(attributePaths = {"author", "author.country"}) on Books.findAll'
    assert (at(authors["code"]), at(authors["remedy"])) == (line("loads an author's books"), line("reads the authors"))
    assert (authors["remedy"]["subject"], authors["remedy"]["change"]) == ("Author.books", "LEFT JOIN FETCH of books")
    assert (awards["remedy"]["subject"], at(awards["remedy"])) == ("Award.author", line("loads eagerly"))
    assert new["GET /page"]["remedy"]["change"] == "@BatchSize(size = 50) on Author.books"
    assert (books["tests"], authors["tests"]) == (["shop.ShopTest#withMockMvc"], ["shop.ShopTest#onARealPort"])
    assert at(new["GET /price/{text}"]["code"]) == line("throws")
    assert [at(one["code"]) for one in problems if one["route"] == "GET /report"] == [line("waits")]


@pytest.mark.install
@pytest.mark.timeout(600)
@needs_java
def test_values_and_keys_stay_behind_and_an_apps_own_agent_keeps_its_exporter(tmp_path):
    shutil.copy(APPS / "Server.java", tmp_path)
    subprocess.run(["javac", "-d", "classes", "Server.java"], cwd=tmp_path, check=True)
    (tmp_path / "classes" / "brave").mkdir()
    (tmp_path / "classes" / "brave" / "Tracer.class").touch()  # stands for a tracer inside the app

    def trace(*options):
        """The app's settings name a vendor, to which only an agent of its own may send."""
        with Collector() as gateway, Collector() as vendor:
            result = run_tabmate(
                *("trace", "--url", gateway.url, "--", "java", *QUICK.split(), *options, "-cp", "classes", "Server"),
                SECRET,
                cwd=tmp_path,
                tabmate_token="key-of-tabmate",
                otel_exporter_otlp_endpoint=vendor.url,
                otel_exporter_otlp_headers="api-key=key-of-the-vendor",
            )
        assert result.returncode == 7, result.stderr
        assert "key-of-tabmate" not in result.stdout
        assert not any(word in str(gateway.exports) for word in (SECRET, "in-a-cookie", "key-of-the-vendor"))
        traces = analyze(b"\n".join(export.body for export in gateway.exports)).traces
        [error] = [finding for trace in traces for finding in trace.findings if finding.kind == "error"]
        assert str(error.code) == f"Server.java:{line_of(APPS / 'Server.java', 'throws')} in Server.main"
        assert "NumberFormatException" in error.detail
        assert any(span["attributes"].get("tabmate.code") for span in gateway.spans())
        assert "Server.ProxyClient.get" in {span["attributes"].get("code.function.name") for span in gateway.spans()}
        [told] = re.findall(r'traceparent;desc="00-\w{32}-(\w{16})-01"', result.stdout)
        assert told in {span["spanId"] for span in gateway.spans() if span["kind"] == 2}
        headers = re.findall(r"[\w-]*traceparent", result.stdout.splitlines()[0].lower())
        return headers, b"".join(export.body for export in vendor.exports)

    assert trace() == (["tabmate-traceparent"], b"")
    agent = platformdirs.user_cache_path("tabmate") / f"tracing-2/{java.AGENT.name}-{java.AGENT.version}/agent.jar"
    headers, to_vendor = trace(f"-javaagent:{agent}")
    assert headers == ["traceparent"]
    assert b"/reset" in to_vendor
    assert b"tabmate.code" not in to_vendor
    assert b"code.file.path" not in to_vendor

"""The stock agent for a Java app, and the probe, which is compiled beside it on first use."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from zipfile import ZipFile

import tabmate_probe
from tabmate.errors import SetupError
from tabmate.runtime.downloads import build_once
from tabmate_cli.tracing import maven
from tabmate_cli.tracing.side_folders import say
from tabmate_probe.auto.plan import Plan

AGENT = maven.Artifact(
    "io.opentelemetry.javaagent",
    "opentelemetry-javaagent",
    "2.34.0",
    "da44154cea128257779c8a782b9651fd7c0c6aa177cd3810f9a867ac8509555d",
)

_SOURCES = Path(tabmate_probe.__file__).parent / "java"
_LAUNCHER = re.compile(r"java|mvn[wd]?|gradlew?")
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_NEEDED = re.compile(r"inst/(?:net/bytebuddy|io/opentelemetry/(?:sdk|common|javaagent/(?!instrumentation)))")
_SERVICES = {
    "io.opentelemetry.sdk.autoconfigure.spi.AutoConfigurationCustomizerProvider": "tabmate.extension.Extension",
    "io.opentelemetry.javaagent.bootstrap.http.HttpServerResponseCustomizer": "tabmate.extension.ServerTiming",
    "io.opentelemetry.javaagent.extension.instrumentation.InstrumentationModule": (
        "tabmate.extension.HibernateHooks\ntabmate.extension.JunitHooks"
    ),
}
_NO_JDK = "Tracing a Java app needs a JDK, 11 or later, to compile the probe once. Install one, or set JAVA_HOME to it."


def is_named_in(command: list[str]) -> bool:
    """Also behind `env`, `nice` or `sh -c`. A folder called `java`, as in `pytest tests/java`, does not count."""
    words = [command[0], *" ".join(command[1:]).split()]
    return any(_LAUNCHER.fullmatch(Path(word).name) and shutil.which(word) for word in words)


def is_a_project(root: Path) -> bool:
    has_java = shutil.which("java") or os.environ.get("JAVA_HOME")
    return bool(has_java) and any((root / name).is_file() for name in _BUILD_FILES)


def project_name(root: Path) -> str:
    with suppress(OSError, ElementTree.ParseError, ValueError, LookupError):  # the last two for an encoding
        return ElementTree.parse(root / "pom.xml").findtext("{*}artifactId", "").strip()
    for settings in root.glob("settings.gradle*"):
        if name := re.search(rb"""(?m)^\s*rootProject\.name\s*=\s*["']([\w. -]+)["']""", settings.read_bytes()):
            return name[1].decode()
    return ""


def variables(command: list[str], plan: Plan) -> dict[str, str]:
    """Every JVM that the command starts reads these. The launcher then leaves those of the build tool alone."""
    option = f"-javaagent:{_side_folder(command) / 'launcher.jar'}"
    told = {
        "endpoint": plan.endpoint,
        "root": plan.root,
        "service": plan.service,
        "send_at_once": str(plan.send_at_once),
        "serves_pages": str(bool(plan.page_relay)),
        "attributes": " ".join(plan.attributes),
        "key_file": plan.key_file,
    }
    options = f'"{option}"' if re.search(r"[\s']", option) else option
    return {
        "JAVA_TOOL_OPTIONS": f"{options} {os.environ.get('JAVA_TOOL_OPTIONS', '')}".strip(),
        # A properties file escapes text as JSON does.
        "TABMATE_JAVA": "\n".join(f"{name}={json.dumps(value)[1:-1]}" for name, value in told.items()),
    }


def _side_folder(command: list[str]) -> Path:
    def build(folder: Path) -> None:
        javac, agent = _javac(command), _agent(command)
        say("Compiling the probe for Java. This happens once.")
        shutil.copyfile(agent, folder / "opentelemetry.jar")
        _compile(javac, agent, folder, [])

    sources = b"".join(file.read_bytes() for file in sorted(_SOURCES.glob("*/*.java")))
    try:
        return build_once(f"tracing-2/java-{hashlib.sha256(sources + AGENT.sha256.encode()).hexdigest()[:16]}", build)
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}"
        raise SetupError(f"OpenTelemetry could not be installed ({reason}). Set XDG_CACHE_HOME.") from None


def _agent(command: list[str]) -> Path:
    name = f"tracing-2/{AGENT.name}-{AGENT.version}"
    return build_once(name, lambda folder: maven.fetch(AGENT, folder / "agent.jar", command)) / "agent.jar"


def _javac(command: list[str]) -> str:
    """The one beside the command's `java`, that of JAVA_HOME, or the one on the PATH."""
    folders = [Path(os.environ["JAVA_HOME"], "bin")] if os.environ.get("JAVA_HOME") else []
    if Path(command[0]).name == "java":
        folders.insert(0, Path(shutil.which(command[0]) or command[0]).resolve().parent)
    for javac in filter(None, [*(shutil.which("javac", path=folder) for folder in folders), shutil.which("javac")]):
        version = re.search(r"javac (\d+)", _run([javac, "-version"]).stdout)
        if version and int(version[1]) >= 11:
            return javac
    raise SetupError(_NO_JDK)


def _compile(javac: str, agent: Path, folder: Path, options: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        # The agent hides its classes from the app under other names, and so from the compiler too.
        hidden = Path(scratch, "hidden.jar")
        with ZipFile(agent) as source, ZipFile(hidden, "w") as copy:
            for name in source.namelist():
                if _NEEDED.match(name) and name.endswith(".classdata"):
                    copy.writestr(name.removeprefix("inst/").removesuffix("data"), source.read(name))
        libraries = os.pathsep.join(map(str, (agent, hidden, folder / "launcher.jar")))
        services = {f"META-INF/services/{kind}": classes for kind, classes in _SERVICES.items()}
        manifest = "Premain-Class: tabmate.launcher.Launcher\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true"
        for part, settings, files in (
            ("launcher", ["--release", "8"], {"META-INF/MANIFEST.MF": f"Manifest-Version: 1.0\n{manifest}\n"}),
            ("extension", ["--release", "11", "-cp", libraries, "-XDstringConcat=inline"], services),
        ):
            classes = Path(scratch, part)
            classes.mkdir()
            sources = map(str, sorted((_SOURCES / part).glob("*.java")))
            quick = ["-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8"]
            result = _run([javac, *quick, *settings, *options, "-d", str(classes), *sources])
            if result.returncode:
                log = folder.with_suffix(".log")
                log.write_text(result.stdout)
                raise SetupError(f"{javac} could not compile the probe. Set JAVA_HOME to another JDK, or see {log}")
            _pack(classes, files, folder / f"{part}.jar")


def _pack(classes: Path, files: Mapping[str, str], jar: Path) -> None:
    with ZipFile(jar, "w") as packed:
        for name, text in files.items():
            packed.writestr(name, text)
        for file in classes.rglob("*.class"):
            packed.write(file, file.relative_to(classes))


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Without the options that are meant for the app's JVM, such as its own agent."""
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_TOOL_OPTIONS"}
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )


def _lint() -> None:
    """The agent's classes name annotations that it does not hold, and a new JDK warns of Java 8 itself."""
    with TemporaryDirectory() as folder:
        try:
            _compile(_javac(["javac"]), _agent([]), Path(folder), ["-Xlint:all,-classfile,-options", "-Werror"])
        except SetupError as error:
            log = Path(folder).with_suffix(".log")
            sys.exit(log.read_text() if log.exists() else error.message)


if __name__ == "__main__":
    _lint()

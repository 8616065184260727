"""One file from Maven's default repository, or from the mirror that the user's `settings.xml` names for it."""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tabmate.errors import SetupError
from tabmate_cli.tracing.side_folders import say

_CENTRAL = "https://repo.maven.apache.org/maven2"
_PROGRESS_SECONDS = 5
_MOST_BYTES = 200_000_000


class Artifact(NamedTuple):
    group: str
    name: str
    version: str
    sha256: str

    @property
    def path(self) -> str:
        return f"{self.group.replace('.', '/')}/{self.name}/{self.version}/{self.name}-{self.version}.jar"


class Repository(NamedTuple):
    url: str
    login: tuple[str, str] | None = None


def fetch(artifact: Artifact, file: Path, command: list[str]) -> None:
    """Maven's own copy is taken if it has one, so Maven can fetch it where its proxy or passwords are needed."""
    settings = _settings(command)
    local = next(filter(None, (_text(one, "localRepository") for one in settings)), "~/.m2/repository")
    copy = Path(local).expanduser() / artifact.path
    if copy.is_file():
        shutil.copyfile(copy, file)
        source, advice = str(copy), "Delete it, and run this again."
    else:
        source = _download(_repository(settings), artifact, file)
        advice = "Check the mirror in Maven's settings.xml, and any proxy."
    if hashlib.sha256(file.read_bytes()).hexdigest() != artifact.sha256:
        raise SetupError(f"{artifact.name} from {source} has the wrong SHA-256, so it was not used. {advice}")


def _download(repository: Repository, artifact: Artifact, file: Path) -> str:
    """Returns the repository's host."""
    import httpx2

    if not repository.url.lower().startswith(("http://", "https://")):
        raise _not_downloaded(artifact, "the mirror in settings.xml has no HTTP address", "the variables in its <url>")
    host = re.sub(r"^\w+://(?:[^/]*@)?|/.*", "", repository.url)
    say(f"Downloading {artifact.name} {artifact.version} from {host}. This happens once.")
    url, next_report = f"{repository.url.rstrip('/')}/{artifact.path}", time.monotonic() + _PROGRESS_SECONDS
    try:
        with (
            httpx2.stream("GET", url, auth=repository.login, follow_redirects=True, timeout=30) as response,
            file.open("wb") as copy,
        ):
            for chunk in response.raise_for_status().iter_bytes():
                copy.write(chunk)
                if copy.tell() > _MOST_BYTES:
                    break
                if time.monotonic() > next_report:
                    say(f"Downloaded {copy.tell() / 1e6:.0f} MB so far.")
                    next_report = time.monotonic() + _PROGRESS_SECONDS
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else None
        reason = f"the request to {host} {f'answered {status}' if status else 'failed'}"
        suspect = "the password in settings.xml (only Maven reads an encrypted one)" if status == 401 else "the network"
        raise _not_downloaded(artifact, reason, suspect) from None
    return host


def _not_downloaded(artifact: Artifact, reason: str, suspect: str) -> SetupError:
    return SetupError(
        f"{artifact.name} could not be downloaded: {reason}. Check {suspect}, or have "
        f"Maven fetch it: mvn dependency:get -Dartifact={artifact.group}:{artifact.name}:{artifact.version}"
    )


def _settings(command: list[str]) -> list[ElementTree.Element]:
    """The user's, or the one that the command names, and then that of the installation."""
    words = [*command, *os.environ.get("MAVEN_ARGS", "").split()]
    with suppress(OSError, ValueError):
        words += Path(".mvn/maven.config").read_text("utf-8-sig").split()
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--settings=") else [word])]
    named = [value for option, value in pairwise(words) if option in ("-s", "--settings") and value.endswith(".xml")]
    files = [Path(named[0]) if named else Path.home() / ".m2" / "settings.xml"]
    if maven := shutil.which("mvn"):
        files.append(Path(maven).resolve().parent.parent / "conf" / "settings.xml")
    found = []
    for file in filter(Path.is_file, files):
        try:
            found.append(ElementTree.parse(file).getroot())
        except ElementTree.ParseError as error:
            raise SetupError(f"{file} is not valid XML ({error}). Mend it, since it may name a mirror.") from None
        except (ValueError, LookupError):
            raise SetupError(f"{file} may name a mirror, but its encoding cannot be read. Save it as UTF-8.") from None
    return found


def _repository(settings: list[ElementTree.Element]) -> Repository:
    """As in Maven, a mirror of `central` alone wins over the first one whose pattern covers it."""
    mirrors = [mirror for one in settings for mirror in one.iterfind("{*}mirrors/{*}mirror")]
    for mirror in sorted(mirrors, key=lambda mirror: _text(mirror, "mirrorOf") != "central"):
        patterns = {pattern.strip() for pattern in _text(mirror, "mirrorOf").split(",")}
        if patterns & {"central", "*", "external:*"} and "!central" not in patterns:
            servers = (server for one in settings for server in one.iterfind("{*}servers/{*}server"))
            server = next((one for one in servers if _text(one, "id") == _text(mirror, "id")), None)
            login = None if server is None else (_text(server, "username"), _text(server, "password"))
            return Repository(_text(mirror, "url"), login if login and login[0] else None)
    return Repository(_CENTRAL)


def _text(element: ElementTree.Element, child: str) -> str:
    text = element.findtext(f"{{*}}{child}", "").strip().replace("${user.home}", str(Path.home()))
    return re.sub(r"\$\{env\.(\w+)\}", lambda variable: os.environ.get(variable[1], ""), text)

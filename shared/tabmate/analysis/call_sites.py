"""The place in the application's own code, from `code.*` attributes, a statement's comment, or a stack trace."""

import re
from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from tabmate_probe.masking.stacks import PYTHON_TRACEBACK, frame_in
from tabmate_probe.masking.text import mask_name

_LIBRARY_FILE = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|gems|vendor|pkg/mod|python\d\.\d+t?|lib/ruby|go/src)/"
    r"|/Python\d+/Lib/|^(?:node:|internal/|<|native$|/_/src/)"
    r"|\.(?:pyx|pxi)\Z"  # Cython records the path that a library had when it was built
)
_LIBRARY_FUNCTION = re.compile(
    r"(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|reactor|okhttp3|feign|graphql|redis\.clients|net\.bytebuddy"
    r"|org\.(?:springframework|hibernate|apache|eclipse|postgresql|h2|mariadb|sqlite|jboss|glassfish|jooq|junit|mybatis)"
    r"|com\.(?:zaxxer|mysql|mongodb|fasterxml|google|microsoft|amazonaws)|oracle|software\.amazon"
    r"|io\.(?:netty|grpc|opentelemetry|micrometer|undertow|vertx|quarkus|micronaut|lettuce|ktor|r2dbc)"
    r"|System|Microsoft|Npgsql|MySqlConnector|MySql|StackExchange|Dapper|MongoDB|Polly|Grpc|Newtonsoft|OpenTelemetry"
    r")\.|lambda_method|.*\$(?:\$SpringCGLIB|\$EnhancerBy|\$FastClassBy|HibernateProxy|Proxy\d)"
)
_COMMENT = re.compile(r"/\*(?:(.*?)\*/|.*)", re.DOTALL)  # one left open is passed over in one step
_TAG = re.compile(r"\b(\w++)[=:]'?([^',]*)")
_ENTITY_FRAMEWORK_TAG = re.compile(r"-- [Ff]ile: (.+)")
_LOCATION = re.compile(r"(?P<file>.+?)(?::(?P<line>\d{1,9})(?::\d+)?(?::in [`']?(?P<function>[^']*)'?)?)?")


class CallSite(Struct, frozen=True, gc=False):
    file: str | None = None
    line: int | None = None
    function: str | None = None


class SampledFunction(Struct, frozen=True, gc=False):
    """A function in which the probe found part of a span's own time, at its busiest line."""

    code: CallSite
    ms: float


class _Sample(Struct):
    ms: Annotated[float, Meta(ge=0, le=1e12)]
    file: str = ""
    line: int = 0
    function: str = ""


def from_samples(text: str) -> tuple[SampledFunction, ...] | None:
    """The attribute `tabmate.own_time`. None if it cannot be read, as when a limit has cut it short."""
    try:
        samples = msgspec.json.decode(text, type=Annotated[list[_Sample], Meta(max_length=20)])
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None
    sites = [(_own(sample.file, str(sample.line), sample.function), sample.ms) for sample in samples]
    return tuple(SampledFunction(site, ms) for site, ms in sites if site)


def by_function(samples: Iterable[SampledFunction]) -> list[SampledFunction]:
    """Each function once, the longest first."""
    functions: dict[tuple[str | None, str | None], SampledFunction] = {}
    for sample in sorted(samples, key=attrgetter("ms"), reverse=True):
        key = sample.code.file, sample.code.function
        longest = functions.get(key)
        functions[key] = SampledFunction(longest.code, longest.ms + sample.ms) if longest else sample
    return sorted(functions.values(), key=attrgetter("ms"), reverse=True)


def from_attributes(known: dict[str, str]) -> CallSite | None:
    file, function = known.get("file", ""), known.get("function", "")
    if function and not file and "namespace" in known:
        function = f"{known['namespace']}.{function}"
    return _own(file, known.get("line", ""), function)


def from_comment(statement: str) -> CallSite | None:
    """sqlcommenter, Rails and Entity Framework can each write the caller into the statement."""
    tags = {
        key: unquote(value.replace("%%", "%")) for key, value in _TAG.findall(",".join(_COMMENT.findall(statement)))
    }
    tagged = _ENTITY_FRAMEWORK_TAG.search(statement)
    location = tagged[1] if tagged else tags.get("source_location") or tags.get("file") or tags.get("line", "")
    handler = ".".join(tags[key] for key in ("controller", "action") if tags.get(key))
    function = tags.get("function") or tags.get("func_name") or handler
    place = _LOCATION.fullmatch(location.strip())
    if not place:
        return _own("", "", function)
    return _own(place["file"], place["line"] or tags.get("line", ""), place["function"] or function)


def from_stack(stack: str) -> CallSite | None:
    """The deepest frame that is the application's own."""
    if PYTHON_TRACEBACK in stack:
        # The first traceback is of the first cause, and each lists its deepest frame last.
        lines = [line for part in stack.split(PYTHON_TRACEBACK) for line in reversed(part.splitlines())]
    elif stack.lstrip().startswith('File "'):
        lines = stack.splitlines()[::-1]
    else:
        # Java lists the first cause last.
        lines = [line for part in reversed(stack.split("\nCaused by: ")) for line in part.splitlines()]
    for frame in filter(None, map(frame_in, lines)):
        site = _own(*frame)
        if site:
            return site
    return None


def _own(file: str, line: str, function: str) -> CallSite | None:
    file = file.removeprefix("file://")
    if not file and not function:
        return None
    is_in_a_package = file.endswith((".java", ".kt", ".scala"))  # which may well be called `vendor`
    if not is_in_a_package and _LIBRARY_FILE.search(file.replace("\\", "/")):
        return None
    # Java and .NET name no folder that would tell a library, but their functions have namespaces.
    if (not file or file.endswith((".java", ".kt", ".scala", ".cs"))) and _LIBRARY_FUNCTION.match(function):
        return None
    number = int(line) if line.isascii() and line.isdecimal() and len(line) < 10 else None
    return CallSite(mask_name(file) or None, number or None, mask_name(function) or None)

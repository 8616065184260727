"""`manifest.json`, typed. It reads the spellings of Browser Copilot's README, and writes those that work."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from regress import Regex, RegressError

from tabmate.analysis.thresholds import Thresholds

SIGHTING_URL = "http://localhost:8000/seen?"
"""How a rule for sightings begins. It is served with the address under which the browser knows the gateway."""

_URL_VARIABLES = ("${origin}", "${basePath}", "${sessionId}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _any_spelling(choices: Any) -> BeforeValidator:
    """Takes `POST` for `post`, and `mainFrame` for `main_frame`."""
    proper = {_plain(choice): choice for choice in get_args(choices)}
    return BeforeValidator(lambda value: proper.get(_plain(value), value) if isinstance(value, str) else value)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def _respelt(model: type[BaseModel], data: Any, synonyms: dict[str, str] | None = None) -> Any:
    """The same object with each key as the model spells it. A near miss is refused: it was surely meant to act."""
    if not isinstance(data, dict):
        return data
    aliases = [field.alias or name for name, field in model.model_fields.items()]
    names = {_plain(alias): alias for alias in aliases} | (synonyms or {})
    respelt: dict[str, Any] = {}
    for key, value in data.items():
        if value is None or key.startswith(("$", "_", "//")):
            continue
        name = names.get(_plain(key)) or str(key)
        close = [] if name in names.values() else get_close_matches(_plain(key), names, n=1, cutoff=0.8)
        if close:
            raise ValueError(f'"{key}" is not a field; did you mean "{names[close[0]]}"?')
        if name in respelt and respelt[name] != value:
            raise ValueError(f'"{name}" is given twice')
        respelt[name] = value
    return respelt


_Method = Literal["connect", "delete", "get", "head", "options", "patch", "post", "put", "other"]
_Event = Literal["onBeforeRequest", "onCompleted"]
# Chrome's, then those that only Firefox has.
_Resource = Literal[
    "main_frame", "sub_frame", "stylesheet", "script", "image", "font", "object", "xmlhttprequest", "ping",
    "csp_report", "media", "websocket", "webtransport", "webbundle", "other",
    "beacon", "imageset", "json", "object_subrequest", "speculative", "web_manifest", "xml_dtd", "xslt",
]  # fmt: skip

Text = Annotated[str, AfterValidator(_not_blank)]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)


class Part(BaseModel):
    """An object of the manifest. Fields that it does not know are kept, for a later extension may know them."""

    # With any bound on strings, Pydantic refuses half of a surrogate pair, which could not be served.
    model_config = ConfigDict(
        alias_generator=to_camel, extra="allow", frozen=True, coerce_numbers_to_str=True, str_min_length=0
    )
    __pydantic_extra__: dict[str, JsonValue]
    synonyms: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, data: Any) -> Any:
        return _respelt(cls, data, cls.synonyms)


class HttpRequest(Part):
    url: str
    # `fetch` puts most methods in capitals by itself, but sends `patch` as it stands.
    method: Annotated[_Method, _any_spelling(_Method), AfterValidator(str.upper)] | None = None

    @field_validator("url")
    @classmethod
    def _fillable(cls, url: str) -> str:
        url = url.strip()
        if not re.match(r"\$\{origin\}|https?://", url, re.IGNORECASE):
            raise ValueError("must start with ${origin}, http:// or https://")
        for variable in re.findall(r"\$\{[^}]*\}?", url):
            if variable not in _URL_VARIABLES:
                raise ValueError(f"{variable} is none of {', '.join(_URL_VARIABLES)}")
            if url.count(variable) > 1:
                raise ValueError(f"holds {variable} twice, and the extension fills in only the first")
        # The README gives ${basePath} a slash at each end. The extension gives it none.
        url = url.replace("${origin}${basePath}", "${origin}/${basePath}")
        return re.sub(r"(?<=\$\{basePath\})(?=[\w$])", "/", url)


class Call(Part):
    """An action that may make a request of the app."""

    http_request: HttpRequest | None = None

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, data: Any) -> Any:
        flat = isinstance(data, dict) and any(_plain(key) == "url" for key in data)
        return {"httpRequest": data} if flat else data


class SessionClose(Call):
    http_request: HttpRequest


class AddHeader(Part):
    header: Text
    value: str


class Action(Part):
    activate: Call | None = None
    record_interaction: Call | None = None
    add_header: AddHeader | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.activate or self.record_interaction or self.add_header):
            raise ValueError("must hold activate, recordInteraction or addHeader")
        return self


class Condition(Part):
    url_regex: str | None = None
    request_methods: Annotated[list[Annotated[_Method, _any_spelling(_Method)]], OneOrMany] | None = None
    resource_types: Annotated[list[Annotated[_Resource, _any_spelling(_Resource)]], OneOrMany] | None = None
    event: Annotated[_Event, _any_spelling(_Event)] | None = None

    @field_validator("url_regex")
    @classmethod
    def _javascript(cls, pattern: str) -> str:
        try:
            Regex(pattern)
        except RegressError as error:
            raise ValueError(f"is not a JavaScript regular expression ({error})") from None
        return pattern

    def matches_every_host(self) -> bool:
        """Tried on a stranger's site, with the paths that the pattern itself spells out."""
        pattern = self.url_regex or ""
        without_classes = re.sub(r"\[[^]]*\]|\\[dw]", "1", pattern)
        spelt = re.sub(r"\|[^)]*|\(\?:|[\\^$*+?()]", "", without_classes)
        paths = ["/", *(spelt[slash.start() :] for slash in re.finditer(r"(?<![:/])/", spelt))]
        urls = (f"{scheme}://unrelated.example{path}" for scheme in ("http", "https") for path in paths)
        return any(map(Regex(pattern).find, urls))


class Rule(Part):
    condition: Condition = Condition()
    actions: Annotated[list[Action], OneOrMany]


class Prompt(Part):
    """With a `tool`, asking exactly this text runs the tool and calls no model."""

    synonyms = {"content": "text", "args": "arguments"}

    name: Text
    text: Text
    tool: Text | None = None
    arguments: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _arguments_have_a_tool(self) -> Self:
        if self.arguments and not self.tool:
            raise ValueError('has "arguments" but no "tool"')
        return self


class Auth(Part):
    synonyms = {"scopes": "scope"}

    url: Text
    client_id: Text
    scope: str = "openid profile"

    @field_validator("scope", mode="before")
    @classmethod
    def _one_string(cls, scope: Any) -> Any:
        return " ".join(map(str, scope)) if isinstance(scope, list) else scope


class Options(Part):
    """Tabmate's own part of the file, which no browser is sent."""

    model_config = ConfigDict(extra="forbid")

    allow_add_header: bool = False
    finish_abandoned_answers: bool = False
    read_page: bool = False
    vocabulary: Annotated[list[Text], OneOrMany] = []
    thresholds: Annotated[Thresholds, BeforeValidator(lambda data: _respelt(Thresholds, data))] = Thresholds()


class Manifest(Part):
    id: Text
    name: Text
    welcome_message: str
    contact_email: str | None = None
    capabilities: Annotated[list[str], OneOrMany] = []
    prompts: list[Prompt] = []
    auth: Auth | None = None
    # A browser's timer overflows at 2³¹ ms, and then fires at once.
    poll_interaction_period_seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None
    on_session_close: SessionClose | None = None
    on_http_request: Annotated[list[Rule], OneOrMany] | None = None
    options: Options = Field(Options(), alias="tabmate")

    @property
    def has_sighting_rules(self) -> bool:
        calls = (action.record_interaction for rule in self.on_http_request or () for action in rule.actions)
        return any(call and call.http_request and "/seen?kind=" in call.http_request.url for call in calls)

    @field_validator("capabilities")
    @classmethod
    def _plural(cls, capabilities: list[str]) -> list[str]:
        return ["transcripts" if _plain(name) == "transcript" else name.lower() for name in capabilities]

    @field_validator("prompts")
    @classmethod
    def _distinct(cls, prompts: list[Prompt]) -> list[Prompt]:
        names = [prompt.name for prompt in prompts]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f'two are named "{twice}", and the extension would keep only the last')
        return prompts

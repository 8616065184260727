"""How providers and models differ, as data: what a model's name tells, and what its refusals teach."""

import re
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class Quirk(StrEnum):
    RESPONSES_API = auto()
    NO_RESPONSES_API = auto()
    NEWER_AZURE_VERSION = auto()

    THINKS = auto()
    """Its reasoning counts against the limit of tokens, and may be a long silence."""
    LITTLE_ROOM_TO_THINK = auto()
    NO_ROOM_TO_THINK = auto()
    STARTS_INSIDE_THINK_TAG = auto()
    """Its template opens the tag, so only the closing one is in the text."""
    TOOLS_NEED_NO_EFFORT = auto()
    REASONING_WITH_EVERY_CALL = auto()
    REASONING_WITH_EVERY_MESSAGE = auto()
    NO_REASONING_BACK = auto()
    SHORT_TOOL_DESCRIPTIONS = auto()

    MAX_COMPLETION_TOKENS = auto()
    TEMPERATURE_OR_TOP_P = auto()
    CUTS_LONG_PROMPTS = auto()
    NO_TEMPERATURE = auto()
    NO_TOP_P = auto()
    NO_SEED = auto()
    NO_STOP = auto()
    NO_STREAM_OPTIONS = auto()
    NO_INCLUDE = auto()
    NO_TOOL_CHOICE = auto()
    NO_TOOLS = auto()


LEFT_OUT = {
    Quirk.NO_TEMPERATURE: "temperature",
    Quirk.NO_TOP_P: "top_p",
    Quirk.NO_SEED: "seed",
    Quirk.NO_STOP: "stop",
    Quirk.NO_STREAM_OPTIONS: "stream_options",
    Quirk.NO_INCLUDE: "include",
    Quirk.NO_TOOL_CHOICE: "tool_choice",
}
"""The parameter that each of these quirks takes out of a request."""

_BY_NAME = {
    r"(^|/)(o\d|gpt-[5-9])": {
        Quirk.THINKS,
        Quirk.NEWER_AZURE_VERSION,
        Quirk.MAX_COMPLETION_TOKENS,
        Quirk.NO_TEMPERATURE,
        Quirk.NO_TOP_P,
        Quirk.NO_STOP,
    },
    r"(^|/)(gpt-[34]|chatgpt)": {Quirk.NO_INCLUDE},
    r"claude": {Quirk.TEMPERATURE_OR_TOP_P},
    r"kimi-k(2\.[5-9]|[3-9])": {Quirk.NO_TEMPERATURE, Quirk.NO_TOP_P},
    r"deepseek-r1|qwq|qwen3.{0,30}thinking": {Quirk.THINKS, Quirk.STARTS_INSIDE_THINK_TAG},
}

REMEMBERED_SECONDS = 600


@dataclass(frozen=True)
class Lesson:
    """A refusal in which all these patterns are found shows the quirk. An Azure deployment's name tells nothing."""

    quirk: Quirk
    patterns: tuple[str, ...]
    sent: str = "model"
    """A parameter that the refused request must have had."""
    given: Quirk | None = None
    """A quirk that must have been allowed for already."""
    implies: tuple[Quirk, ...] = ()
    seconds: float = REMEMBERED_SECONDS
    """How long other answers go by it. With 0 it holds for this reply alone."""


_UNSUPPORTED = (
    r"unsupported|not support|unrecogni[sz]ed|unknown|unexpected|not permitted|not allowed|deprecated"
    r"|only \S{1,20} is (allowed|supported)|must be (exactly |set to )?1\b"
)
_TOKEN_LIMIT = r"max_(completion_|output_|new_)?tokens|in the (completion|output)|tokens per minute"
_OVER_THE_LIMIT = r"too large|less than|at most|exceed|range|<=|maximum|fewer"
_REASONING_MISSING = r"missing|must be passed|needs?\b|require"

# The first that fits is taken.
_LESSONS = (
    Lesson(Quirk.SHORT_TOOL_DESCRIPTIONS, (r"\.description\b", r"too long|max\w*.length"), sent="tools"),
    Lesson(Quirk.NEWER_AZURE_VERSION, (r"api.versions?\b",)),
    Lesson(Quirk.RESPONSES_API, (r"/responses|responses (api|endpoint)|chatCompletion operation",), sent="messages"),
    Lesson(Quirk.TOOLS_NEED_NO_EFFORT, (r"reasoning_effort", r"tools"), sent="messages"),
    Lesson(Quirk.RESPONSES_API, (r"reasoning_effort",), sent="reasoning_effort"),  # it refuses `none` as well
    Lesson(Quirk.NO_INCLUDE, (r"\binclude\b|encrypted content is not supported", _UNSUPPORTED), sent="include"),
    Lesson(Quirk.NO_REASONING_BACK, (r"encrypted.content|\brs_\w|type .reasoning",), sent="input", seconds=0),
    Lesson(Quirk.REASONING_WITH_EVERY_CALL, (r"reasoning_content", _REASONING_MISSING)),
    Lesson(Quirk.REASONING_WITH_EVERY_MESSAGE, (r"reasoning_content", _REASONING_MISSING)),
    Lesson(Quirk.NO_REASONING_BACK, (r"reasoning_(content|details)|\breasoning['\"`]", _UNSUPPORTED), sent="messages"),
    Lesson(Quirk.LITTLE_ROOM_TO_THINK, (_TOKEN_LIMIT, _OVER_THE_LIMIT), given=Quirk.THINKS),
    Lesson(Quirk.NO_ROOM_TO_THINK, (_TOKEN_LIMIT, _OVER_THE_LIMIT), given=Quirk.THINKS, seconds=0),
    Lesson(Quirk.MAX_COMPLETION_TOKENS, (r"max_completion_tokens",), sent="max_tokens", implies=(Quirk.THINKS,)),
    Lesson(Quirk.TEMPERATURE_OR_TOP_P, (r"temperature", r"top_p", r"both|only one|together|same time"), sent="top_p"),
    *(Lesson(quirk, (rf"\b{name}\b", _UNSUPPORTED), sent=name) for quirk, name in LEFT_OUT.items()),
    # OpenRouter says this when the hosts that take tools are down, which may be over by the next question.
    Lesson(Quirk.NO_TOOLS, (r"support tool use",), sent="tools", seconds=0),
    Lesson(
        Quirk.NO_TOOLS,
        (r"not support (tools|function)|tool.choice\W{0,2} requires|tools param requires",),
        sent="tools",
        seconds=60,
    ),
    Lesson(Quirk.NO_RESPONSES_API, (r"responses api|operation|this endpoint|/responses", _UNSUPPORTED), sent="input"),
    # A proxy that passes on a model's call for the Responses API may lack the route itself.
    Lesson(Quirk.NO_RESPONSES_API, (r"^HTTP (404|405|501)(?!.*(model|deployment))",), sent="input"),
)


def known_quirks(model: str) -> set[Quirk]:
    matching = [quirks for pattern, quirks in _BY_NAME.items() if re.search(pattern, model, re.IGNORECASE)]
    return set().union(*matching)


def lesson_from(complaint: str, sent: Collection[str], allowed_for: Collection[Quirk]) -> Lesson | None:
    """What this refusal teaches that is new. `sent` names the parameters of the refused request."""
    for lesson in _LESSONS:
        if lesson.quirk in allowed_for or lesson.sent not in sent:
            continue
        if lesson.given and lesson.given not in allowed_for:
            continue
        if all(re.search(pattern, complaint, re.IGNORECASE | re.DOTALL) for pattern in lesson.patterns):
            return lesson
    return None


class Expiring(Generic[_Item]):
    """A set whose members leave by themselves. What a provider refuses today it may take tomorrow."""

    def __init__(self) -> None:
        self._until: dict[_Item, float] = {}

    def add(self, items: Iterable[_Item], seconds: float = REMEMBERED_SECONDS) -> None:
        self._until.update(dict.fromkeys(items, time.monotonic() + seconds))

    def current(self) -> set[_Item]:
        now = time.monotonic()
        self._until = {item: until for item, until in self._until.items() if until > now}
        return set(self._until)

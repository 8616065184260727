"""A request of the messages API, as OpenAI's clients write it."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from tabmate.jobs.questions import MAX_QUESTION, Message, Question
from tabmate.runtime.users import LOCAL_USER, memory_owner
from tabmate_gateway.access.caller import Caller

_OWN_TOOLS = "the copilot runs its own tools, and cannot call the caller's"
# What would silently give the caller something other than they asked for, with the values that ask for nothing.
# Tools that are only offered are ignored, since a model may always choose none, and chat apps send theirs by default.
_UNSUPPORTED: dict[str, tuple[str, list[Any]]] = {
    "tool_choice": (_OWN_TOOLS, ["none", "auto"]),
    "function_call": (_OWN_TOOLS, ["none", "auto"]),
    "n": ("there is one answer to a request", [1]),
    "response_format": ("answers are text", [{"type": "text"}]),
    "modalities": ("answers are text", [["text"]]),
    "audio": ("answers are text", []),
    "logprobs": ("an answer may come from several model calls", [False]),
}


class Part(BaseModel):
    type: Literal["text"]
    text: str


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part] | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_plain_text(cls, message: Any) -> Any:
        if isinstance(message, dict):
            if message.get("role") in ("tool", "function") or message.get("tool_calls"):
                raise ValueError(f"tool messages are not supported: {_OWN_TOOLS}")
            content = message.get("content")
            if not isinstance(content, str | list | None):
                raise ValueError("content must be a string, or a list of text parts")
            if isinstance(content, list) and not all(map(_is_text_part, content)):
                raise ValueError("only text is supported, and no images, audio or files")
        return message

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


def _is_text_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "text"


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    messages: list[ChatMessage] = Field(min_length=1, max_length=10_000, description="The last is the question.")
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    model: str | None = Field(None, description="Any name reaches the same agent.")
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, gt=0, lt=2**31, description="At most `MAX_TOKENS` is granted.")
    max_completion_tokens: int | None = Field(None, gt=0, lt=2**31)
    stop: str | list[str] | None = None
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    user: str | None = Field(
        None, max_length=1000, description="The caller's own user, without whom there is no memory."
    )
    safety_identifier: str | None = Field(None, max_length=1000, description="OpenAI's newer name for `user`.")
    own_memory: bool = Field(False, description="With no `user`: the caller is one person, so use their memory.")

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        for name, (why, harmless) in _UNSUPPORTED.items():
            value = (self.model_extra or {}).get(name)
            if value is not None and value not in harmless:
                raise ValueError(f"{name} is not supported: {why}")
        question = self._conversation()[-1]
        if question.role != "user" or not question.content.strip():
            raise ValueError("The last message must be the user's, and hold some text")
        if len(question.content) > MAX_QUESTION:
            raise ValueError(f"The question is longer than {MAX_QUESTION:,} characters")
        return self

    def question(self, caller: Caller, base_url: str) -> Question:
        *before, question = self._conversation()
        sampling: dict[str, JsonValue] = self.model_dump(
            include={"temperature", "top_p", "stop", "seed"}, exclude_none=True
        )
        if most := self.max_completion_tokens or self.max_tokens:
            sampling["max_tokens"] = most
        end_user = next((name for name in (self.user, self.safety_identifier) if name and name.strip()), None)
        owner = memory_owner(caller.id, end_user) if end_user else None
        return Question(
            user=caller.id,
            asker=caller.asker,
            text=question.content,
            messages=before,
            sampling=sampling,
            base_url=base_url,
            memory_owner=owner,
            has_memory=bool(end_user) or self.own_memory or not (caller.has_api_key or caller.id == LOCAL_USER),
        )

    def _conversation(self) -> list[Message]:
        """System messages first, wherever the caller put them."""
        messages = [Message(role="system" if m.role == "developer" else m.role, content=m.text) for m in self.messages]
        return sorted(messages, key=lambda message: message.role != "system")

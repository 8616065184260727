"""What a job says as it runs. Each client surface renders these same events in its own format."""

import operator
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from tabmate.agent_folder.flows import Step


class Text(BaseModel, frozen=True):
    """A piece of the answer's Markdown."""

    type: Literal["text"] = "text"
    text: str
    block: bool = Field(False, description="A whole block that code made, such as a table. It stands apart.")
    notice: bool = Field(
        False,
        description="A block about the wait, such as a download's progress. It is no part of the stored answer.",
        exclude_if=operator.not_,
    )
    redacted: bool = Field(
        False, description="The model's thinking was taken out of it after it was first sent.", exclude_if=operator.not_
    )


class Chart(BaseModel, frozen=True):
    type: Literal["chart"] = "chart"
    options: dict[str, Any] = Field(description="ECharts options, made by code.")


class Flow(BaseModel, frozen=True):
    """Actions for the page, to be run once the answer has ended."""

    type: Literal["flow"] = "flow"
    steps: list[Step]


class Plan(BaseModel, frozen=True):
    """The whole plan as it now stands, and what has just happened to it."""

    type: Literal["plan"] = "plan"
    steps: list[str]
    change: Literal["made", "started", "failed", "revised", "finished"]
    step: int = Field(description="From 0: the step that started or failed, or the first that is new.")


class ProposedCall(BaseModel, frozen=True):
    tool: str
    arguments: dict[str, Any]


ApprovalState = Literal["asked", "approved", "dropped", "expired"]


class Approval(BaseModel, frozen=True):
    """Tool calls that run only if the user says yes. `asked` ends one answer, and the decision begins the next."""

    type: Literal["approval"] = "approval"
    id: str = Field("", description="Names the request in a reply to it. It is the id of the answer that asked.")
    state: ApprovalState
    calls: list[ProposedCall]
    expires_at: datetime


class Result(BaseModel, frozen=True):
    """What a job that is not streamed comes to."""

    type: Literal["result"] = "result"
    value: JsonValue


class Error(BaseModel, frozen=True):
    type: Literal["error"] = "error"
    message: str = Field(description="One plain sentence for the user.")
    status: int = 500


class Usage(BaseModel, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0


EndReason = Literal["done", "length", "stopped", "failed"]


class End(BaseModel, frozen=True):
    """Always the last event."""

    type: Literal["end"] = "end"
    reason: EndReason = "done"
    usage: Usage | None = None


Event = Annotated[Text | Chart | Flow | Plan | Approval | Result | Error | End, Field(discriminator="type")]
EVENT: TypeAdapter[Event] = TypeAdapter(Event)

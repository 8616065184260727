"""The question whether a tool may run, and what came of it."""

import json
import re

from tabmate.jobs.events import Approval, ProposedCall
from tabmate.markdown.formatting import fenced

_NOT_ASCII = re.compile(r"[^\n -~]")


def approval_block(approval: Approval) -> str:
    tools = ", ".join(f"`{call.tool}`" for call in approval.calls)
    match approval.state:
        case "asked":
            which = "it" if len(approval.calls) == 1 else f"all {len(approval.calls)}"
            advice = f"Reply **yes** to run {which}. Anything else cancels."
            return "\n\n".join([*map(_proposed, approval.calls), advice])
        case "approved":
            return f"**Approved:** {tools}"
        case "dropped":
            return f"**Not run:** {tools}"
        case "expired":
            return f"**Not run:** {tools}. The request for approval has expired, so ask again."


def _proposed(call: ProposedCall) -> str:
    arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
    return f"**Approval needed:** `{call.tool}`\n\n{fenced(_NOT_ASCII.sub(_visible, arguments), 'json')}"


def _visible(match: re.Match[str]) -> str:
    """A character that shows nothing, or reorders its neighbours, could make one argument look like another."""
    character = match[0]
    return character if character.isprintable() else json.dumps(character).strip('"')

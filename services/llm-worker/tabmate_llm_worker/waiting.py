"""The notice that an answer waits for the local model's download.

Its reader sees it, but it is no part of the answer: a small model that finds it in the history says it again.
"""

import re

from tabmate.jobs.events import Event, Text
from tabmate.markdown import escape

_LEAD = "The answer will follow once the local model is here."
_NOTICE = re.compile(rf"^\*{re.escape(_LEAD)}.*\*$\n*", re.MULTILINE)


def notice(progress: str) -> Text:
    return Text(text=f"*{escape(f'{_LEAD} {progress}')}*", block=True)


def is_notice(event: Event) -> bool:
    return isinstance(event, Text) and event.block and bool(_NOTICE.match(event.text))


def without_notices(answer: str) -> str:
    """For an answer that a caller sends back in its own history."""
    return _NOTICE.sub("", answer)

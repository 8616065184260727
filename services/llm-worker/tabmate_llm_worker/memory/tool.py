"""The model's one tool for memory. Code tells the user what was forgotten, so that a model cannot do it unseen."""

from collections.abc import Sequence
from typing import Annotated, Literal

from tabmate import Context
from tabmate.errors import BadInput
from tabmate.jobs.events import Text
from tabmate.jobs.memories import MAX_TEXT, Memory
from tabmate.markdown import escape
from tabmate_llm_worker.memory import exchanges
from tabmate_llm_worker.memory.memories import Memories
from tabmate_llm_worker.shortening import shorten
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Shown, Success
from tabmate_llm_worker.tools.tool import Tool

_LISTED_FACTS, _LISTED_EXCHANGES, _SUGGESTED = 30, 5, 3
_QUOTED_CHARACTERS = 200


def memory_tool(memories: Memories) -> Tool:
    async def memory(
        context: Context,
        action: Literal["remember", "search", "forget"],
        text: Annotated[str, "The fact, as a full sentence. For search, omit to list all."] = "",
        replaces: Annotated[str, "For remember: an older fact that is no longer true."] = "",
    ) -> Outcome:
        """Remember a lasting fact about the user, search what you remember, or forget one thing."""
        text = text.strip()
        if action == "search":
            return await _search(memories, context, text)
        if not text or len(text) > MAX_TEXT:
            raise BadInput(f"Say in `text` what to {action}, in at most {MAX_TEXT:,} characters.")
        if action == "remember":
            return await _remember(memories, context, text, replaces.strip())
        return await _forget(memories, context, text)

    return as_tool(memory)


async def _remember(memories: Memories, context: Context, text: str, replaces: str) -> Outcome:
    old = await memories.find(context.user, replaces) if replaces else None
    new = await memories.find(context.user, text)
    if not (new and new.kind == "fact" and _plain(new.text) == _plain(text)):
        [new] = await memories.add(context.user, [text], source=context.answer)
    if old and old.id != new.id:
        repeats = await memories.forget(context.user, old.id, described_as=replaces)
        return Shown(f"Remembered, in place of: {_quote(old)}", [_notice("Replaced", old, repeats)])
    return Success(
        "Remembered." if old or not replaces else "Remembered. No older memory matched, so none was removed."
    )


async def _search(memories: Memories, context: Context, text: str) -> Outcome:
    if text and (found := await memories.recall(context.user, text)):
        return Success(_lines(found))
    # A small model searches for "me" or "everything" when it means to list.
    facts = await memories.facts(context.user, _LISTED_FACTS + 1)
    if text and facts:
        return Success(f"Nothing matches those words. The newest facts:\n{_lines(facts[:_LISTED_EXCHANGES])}")
    latest = [one for one in await memories.page(context.user, _LISTED_EXCHANGES) if one.kind == "exchange"]
    if not (facts or latest):
        return Success("Nothing is remembered of this user yet.")
    if not text:
        await memories.keep_out(context.user, context.answer)
    more = "\nThere are older facts, which a search finds." if len(facts) > _LISTED_FACTS else ""
    return Success(_lines([*facts[:_LISTED_FACTS], *latest], brief=True) + more)


async def _forget(memories: Memories, context: Context, text: str) -> Outcome:
    await memories.keep_out(context.user, context.answer)
    if found := await memories.find(context.user, text):
        repeats = await memories.forget(context.user, found.id, described_as=text)
        return Shown("Forgotten. The user has been shown which memory.", [_notice("Forgotten", found, repeats)])
    nearest = await memories.search(context.user, text, _SUGGESTED)
    advice = f" If one of these is meant, ask again in its words:\n{_lines(nearest, brief=True)}" if nearest else ""
    return Failure(f"Nothing was forgotten, since no one memory matches. Only DELETE /memories forgets all.{advice}")


def _notice(what: str, memory: Memory, repeats: int) -> Text:
    others = f" (and {repeats} exchange{'s' * (repeats > 1)} about it)" if repeats else ""
    return Text(text=f"**{what}:** “{escape(_quote(memory))}”{others}", block=True)


def _lines(found: Sequence[Memory], *, brief: bool = False) -> str:
    return "\n".join(f"- [{one.created_at:%Y-%m-%d}] {_quote(one) if brief else one.text}" for one in found)


def _quote(memory: Memory) -> str:
    said = memory.text if memory.kind == "fact" else exchanges.question_of(memory.text)
    return shorten(" ".join(said.split()), _QUOTED_CHARACTERS)


def _plain(text: str) -> list[str]:
    return text.casefold().rstrip(" .").split()

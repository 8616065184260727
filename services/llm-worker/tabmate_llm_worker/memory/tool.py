"""The model's one tool for memory. Code tells the user what was stored or forgotten, so a model cannot do it unseen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from tabmate import Context
from tabmate.analysis.wording import counted
from tabmate.errors import BadInput
from tabmate.jobs.events import Text
from tabmate.jobs.memories import MAX_TEXT, Memory
from tabmate.markdown import escape
from tabmate_llm_worker.memory import exchanges
from tabmate_llm_worker.memory.memories import Memories
from tabmate_llm_worker.shortening import shorten
from tabmate_llm_worker.tools.context import current_question
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Shown, Success
from tabmate_llm_worker.tools.tool import Tool

_LISTED_FACTS = 30
_LISTED_EXCHANGES = 5
_SUGGESTED = 3
_LISTED_DELETIONS = 5
_QUOTED_CHARACTERS = 200


def memory_tool(memories: Memories) -> Tool:
    async def memory(
        context: Context,
        action: Literal["remember", "search", "forget"],
        text: Annotated[str, "The fact, as a full sentence. For search, omit to list all."] = "",
        replaces: Annotated[str, "For remember: an older fact that is no longer true."] = "",
    ) -> Outcome:
        """Remember a lasting fact about the user, search what you remember, or forget one thing."""
        owner = current_question.get().memory_user
        if owner is None:
            return Failure("This request has no memory, since it names nobody in its `user` field.")
        text = text.strip()
        if action == "search":
            return await _search(memories, owner, context, text)
        if not text or len(text) > MAX_TEXT:
            raise BadInput(f"Say in `text` what to {action}, in at most {MAX_TEXT:,} characters.")
        if action == "remember":
            return await _remember(memories, owner, context, text, replaces.strip())
        return await _forget(memories, owner, context, text)

    return replace(
        as_tool(memory),
        is_exempt=lambda arguments: arguments.get("action") == "search",
        remembers=lambda arguments: str(arguments.get("text", "")) if arguments.get("action") == "remember" else "",
    )


async def _remember(memories: Memories, owner: str, context: Context, text: str, replaces: str) -> Outcome:
    old = await memories.find(owner, replaces) if replaces else None
    new = await memories.find(owner, text)
    if not new or new.kind != "fact" or _plain(new.text) != _plain(text):
        [new] = await memories.add(owner, [text], source=context.answer)
    stored = _notice("Remembered", new)
    if old and old.id != new.id:
        others = await memories.forget(owner, old.id, described_as=replaces, is_outdated=True)
        return Shown(f"Remembered, in place of: {_quote(old)}", [stored, _notice("Replaced", old, others)])
    if replaces and not old:
        return Shown("Remembered. No older memory matched, so none was removed.", [stored])
    return Shown("Remembered.", [stored])


async def _search(memories: Memories, owner: str, context: Context, text: str) -> Outcome:
    found = await memories.recall(owner, text) if text else []
    if found:
        await memories.note_given(owner, context.answer, found)
        return Success(_lines(found))

    # A small model searches for "me" or "everything" when it means to list.
    facts = await memories.facts(owner, _LISTED_FACTS + 1)
    if text and facts:
        newest = facts[:_LISTED_EXCHANGES]
        await memories.note_given(owner, context.answer, newest)
        return Success(f"Nothing matches those words. The newest facts:\n{_lines(newest)}")
    latest = [one for one in await memories.page(owner, _LISTED_EXCHANGES) if one.kind == "exchange"]
    if not (facts or latest):
        return Success("Nothing is remembered of this user yet.")
    if text:
        await memories.note_given(owner, context.answer, latest)
    else:
        await memories.keep_out(owner, context.answer)
    more = "\nThere are older facts, which a search finds." if len(facts) > _LISTED_FACTS else ""
    return Success(_lines([*facts[:_LISTED_FACTS], *latest], brief=True) + more)


async def _forget(memories: Memories, owner: str, context: Context, text: str) -> Outcome:
    await memories.keep_out(owner, context.answer)
    found = await memories.find(owner, text)
    if found:
        others = await memories.forget(owner, found.id, described_as=text)
        return Shown("Forgotten. The user has been shown which memory.", [_notice("Forgotten", found, others)])
    nearest = await memories.search(owner, text, _SUGGESTED)
    advice = f" If one of these is meant, ask again in its words:\n{_lines(nearest, brief=True)}" if nearest else ""
    return Failure(f"Nothing was forgotten, since no one memory matches. Only DELETE /memories forgets all.{advice}")


def _notice(what: str, memory: Memory, also_deleted: Sequence[Memory] = ()) -> Text:
    lines = [f"**{what}:** “{escape(_quote(memory))}”"]
    if also_deleted:
        count = len(also_deleted)
        lines[0] += f", and {counted(count, 'memory', 'memories')} that came from it or repeated it:\n"
        lines += [f"- “{escape(_quote(one))}”" for one in also_deleted[:_LISTED_DELETIONS]]
        if count > _LISTED_DELETIONS:
            lines.append(f"- and {count - _LISTED_DELETIONS} more")
    return Text(text="\n".join(lines), block=True)


def _lines(found: Sequence[Memory], *, brief: bool = False) -> str:
    return "\n".join(f"- [{one.created_at:%Y-%m-%d}] {_quote(one) if brief else one.text}" for one in found)


def _quote(memory: Memory) -> str:
    said = memory.text if memory.kind == "fact" else exchanges.question_of(memory.text)
    return shorten(" ".join(said.split()), _QUOTED_CHARACTERS)


def _plain(text: str) -> list[str]:
    return text.casefold().rstrip(" .").split()

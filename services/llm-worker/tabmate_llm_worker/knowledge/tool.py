"""The tool with which a capable model searches the documents again, in other words."""

from typing import Annotated

from tabmate import Context
from tabmate_llm_worker.knowledge import citing
from tabmate_llm_worker.knowledge.library import Knowledge
from tabmate_llm_worker.tools.functions import READ_ONLY, as_tool
from tabmate_llm_worker.tools.tool import Tool


def knowledge_tool(library: Knowledge, room: int) -> Tool:
    """`room` is the characters that its result may take."""

    async def knowledge(context: Context, query: Annotated[str, "A question or a few key words."]) -> str:
        """Search the team's own documents, such as runbooks and manuals. The user is shown the sources for you."""
        passages = citing.within(room, await library.search(query))
        if not passages:
            return "Nothing in the documents matches. Try other words, or say that they do not cover it."
        await library.note_found(context.answer, passages)
        return citing.for_model(passages)

    return as_tool(knowledge, READ_ONLY)

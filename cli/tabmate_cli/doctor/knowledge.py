"""The documents in the agent folder's `knowledge/`, read as a worker reads them."""

from collections.abc import AsyncIterator

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.analysis.wording import counted
from tabmate.runtime.settings import Settings
from tabmate_cli.doctor.findings import Finding, note, ok
from tabmate_llm_worker.knowledge.files import knowledge_folder
from tabmate_llm_worker.knowledge.passages import Skipped, read_folder


async def check_knowledge(settings: Settings) -> AsyncIterator[Finding]:
    folder = knowledge_folder(load_agent_folder(settings).path)
    if not folder:
        return
    files = passages = 0
    for result in read_folder(folder):
        if isinstance(result, Skipped):
            yield note(str(result))
        else:
            files += 1
            passages += len(result)
    if files:
        yield ok(f"knowledge/ has {counted(passages, 'passage')} in {counted(files, 'file')}.")
    else:
        yield note("knowledge/ holds nothing to search. Put Markdown, text, HTML or PDF files in it.")

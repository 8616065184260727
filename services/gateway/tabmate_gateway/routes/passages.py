"""The passage of the team's documents that an answer's source links to."""

from tabmate.jobs.knowledge import Passage, ReadPassage
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Knowledge", shown_in_console=True)


@router.get("/passages/{id}")
async def read_passage(id: str, gateway: Gateway, caller: ChatCaller) -> Passage:
    """A passage as the documents now have it. A browser that follows the link is sent to the console's page for it."""
    found = await gateway.bus.call(ReadPassage(user=caller.id, passage=id), cap=gateway.limits.running_cap)
    return Passage.model_validate(found)

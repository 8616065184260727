"""What the caller has spent, and may still spend."""

from tabmate_gateway.access.limits import Usage
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway

router = signed_in_router("Usage")


@router.get("/usage")
async def read_usage(gateway: Gateway, caller: ChatCaller) -> Usage:
    """The caller's own figures and limits. Asking uses up nothing."""
    return await gateway.limits.usage(caller.id)

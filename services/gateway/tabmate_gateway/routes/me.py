"""Who the caller is."""

from pydantic import BaseModel, Field

from tabmate.runtime.settings import Scope
from tabmate_gateway.routing import ConsoleCaller, signed_in_router

router = signed_in_router("Sign-in")


class Me(BaseModel):
    id: str
    name: str
    email: str | None = Field(description="Only an address that the sign-in provider has verified.")
    maintainer: bool = Field(description="Whether they may see the whole team's problems, traces and usage.")
    scopes: list[Scope]


@router.get("/me")
async def read_me(caller: ConsoleCaller) -> Me:
    scopes = sorted(caller.scopes)
    return Me(id=caller.id, name=caller.name, email=caller.email, maintainer=caller.is_maintainer, scopes=scopes)

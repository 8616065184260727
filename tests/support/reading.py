"""What the extension relays of a page that the copilot may read."""


async def show(client, session, text, selection=""):
    view = {"address": "http://localhost:3000/tickets/7", "title": "Ticket 7", "text": text, "selection": selection}
    await _relay(client, session, view)


async def leave(client, session):
    await _relay(client, session, {"address": "", "title": "", "text": ""})


async def _relay(client, session, view):
    reply = await client.post(f"/sessions/{session}/interactions", {"tabmate_page": 1, "view": view})
    assert reply.json == {"summary": ""}

"""Speech to text. The extension sends the text back as a question."""

from fastapi import Request
from pydantic import BaseModel, Field

from tabmate.jobs.speech import Transcribe
from tabmate_gateway.recordings import MAX_BASE64, TOO_LARGE, read_recording
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway
from tabmate_gateway.streaming import unless_hung_up

router = signed_in_router("Voice", max_body=MAX_BASE64, too_large=TOO_LARGE)


class Upload(BaseModel):
    file: str = Field(description="WebM, Ogg, MP4, MP3 or WAV of up to 25 MB and 10 minutes, as base64 or a data URL.")


class Transcript(BaseModel):
    text: str = Field(description="Empty for silence.")


@router.post("/sessions/{id}/transcripts", name="transcribe_alias")
@router.post("/sessions/{id}/transcriptions")
async def transcribe(id: str, body: Upload, request: Request, gateway: Gateway, caller: ChatCaller) -> Transcript:
    """What is said in a recording. The extension calls `…/transcriptions`; its documentation names the other."""
    session = await gateway.sessions.use(id, caller.id)
    audio = await read_recording(body.file)
    await gateway.limits.admit(caller.id)
    job = Transcribe(user=caller.id, locales=session.locales)
    text = str(await unless_hung_up(request, gateway.bus.call(job, audio, cap=gateway.limits.running_cap)))
    await gateway.sessions.set_heard(id, text)
    return Transcript(text=text)

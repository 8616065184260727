"""The models that are asked for when the settings name none."""

from tabmate.runtime.settings import Settings
from tabmate_cli.doctor.shutdowns import check_shutdown
from tabmate_transcriber.transcriber import speech_provider

ANNOUNCED = {"gpt-4o-mini": "2027-01-14", "whisper-1": "2027-02-26"}
"""OpenAI's shutdown dates for the models that were once the defaults."""


async def test_the_default_models_draw_no_warning_where_the_old_ones_do(ask, provider):
    provider.documents["/v1/models"] = {"data": [{"id": id, "shutdown_date": day} for id, day in ANNOUNCED.items()]}
    server = Settings(openai_api_base=provider.url).provider
    await ask(model_name="")
    chat = provider.requests[0].body["model"]
    [speech] = speech_provider(Settings(openai_api_key="k")).models

    models = [chat, speech, Settings().embeddings_model, *ANNOUNCED]
    warned = [model for model in models async for _ in check_shutdown(server, model, "MODEL_NAME")]

    assert warned == list(ANNOUNCED)

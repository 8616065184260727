"""The openai SDK's client for a provider. Only workers import this."""

import re

import httpx2
from openai import AsyncAzureOpenAI, AsyncOpenAI, DefaultAioHttpClient

from tabmate.runtime.settings import Provider


def openai_client(provider: Provider) -> AsyncOpenAI:
    """It never retries: whoever streams must own that policy. aiohttp reads a token in 60% of the default's CPU."""
    http = DefaultAioHttpClient(limits=httpx2.Limits(max_connections=2000, keepalive_expiry=30))
    key = provider.api_key or "unused"  # the SDK insists on one, and a server on the team's own network may need none
    if provider.api_version:
        return AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"(?<!/)/openai(/.*)?$", "", provider.base_url),  # the SDK adds that part
            api_key=key,
            api_version=provider.api_version,
            http_client=http,
            max_retries=0,
        )
    # Azure documents this header for a key, though its v1 address also reads the SDK's own.
    headers = {"api-key": key} if provider.kind == "azure" else None
    return AsyncOpenAI(
        base_url=provider.base_url, api_key=key, default_headers=headers, http_client=http, max_retries=0
    )

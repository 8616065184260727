"""The openai SDK's client for a provider. Only workers import this."""

import os
import re

import httpx2
from openai import AsyncAzureOpenAI, AsyncOpenAI, DefaultAioHttpClient

from tabmate.runtime.settings import Provider, origin


def openai_client(provider: Provider) -> AsyncOpenAI:
    """It never retries: whoever streams must own that policy. aiohttp reads a token in 60% of the default's CPU."""
    http = DefaultAioHttpClient(limits=httpx2.Limits(max_connections=2000, keepalive_expiry=30))
    os.environ.pop("OPENAI_CUSTOM_HEADERS", None)  # the SDK would send them to any host. The settings have them
    lines = (line.partition(":") for line in provider.headers.splitlines())
    headers = {name.strip(): value.strip() for name, colon, value in lines if colon}

    async def drop_headers_on_another_host(request: httpx2.Request) -> None:
        if origin(str(request.url)) != origin(provider.base_url):
            for name in headers:
                request.headers.pop(name, None)

    if headers:
        http.event_hooks["request"].append(drop_headers_on_another_host)
    key = provider.api_key or "unused"  # the SDK insists on one, and a server on the team's own network may need none
    if provider.api_version:
        return AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"(?<!/)/openai(/.*)?$", "", provider.base_url),  # the SDK adds that part
            api_key=key,
            api_version=provider.api_version,
            default_headers=headers,
            http_client=http,
            max_retries=0,
        )
    if provider.kind == "azure":
        http.event_hooks["request"].append(_name_the_key_for_azure)
    return AsyncOpenAI(
        base_url=provider.base_url, api_key=key, default_headers=headers, http_client=http, max_retries=0
    )


async def _name_the_key_for_azure(request: httpx2.Request) -> None:
    """Azure documents `api-key`. It follows `Authorization`, which alone is dropped on a redirect to another host."""
    if bearer := request.headers.get("authorization"):
        request.headers["api-key"] = bearer.removeprefix("Bearer ")
    else:
        request.headers.pop("api-key", None)

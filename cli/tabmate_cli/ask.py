"""`tabmate ask`: one question from the terminal."""

import os
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from tabmate.errors import TabmateError
from tabmate.text import decode
from tabmate_cli.terminal import plain


def ask(
    question: Annotated[str, typer.Argument(help="The question, or - to read it from standard input.")],
    url: Annotated[str, typer.Option(help="The gateway's address.")] = "http://localhost:8000",
    token: Annotated[
        str | None, typer.Option(envvar="TABMATE_TOKEN", help="With sign-in on: an API key or an access token.")
    ] = None,
) -> None:
    """Ask a running Tabmate one question, and print the answer as it comes."""
    sent = decode(sys.stdin.buffer.read() if question == "-" else os.fsencode(question), "replace")
    gateway = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1")
    printed = False
    try:
        for piece in _answer(gateway, (token or "").strip(), sent):
            print(plain(piece), end="", flush=True)
            printed = True
    finally:
        if printed:
            print()


def _answer(gateway: str, token: str, question: str) -> Iterator[str]:
    import httpx2
    import openai

    if not (token.isascii() and token.isprintable()):
        raise TabmateError("--token holds a character that no key or token has.")
    os.environ.pop("OPENAI_CUSTOM_HEADERS", None)  # they are for a provider, and the SDK would send them here
    not_tabmate = f"{gateway} does not answer as Tabmate does. Check --url."
    broke = "The connection broke."
    begun = finished = False
    try:
        with openai.OpenAI(base_url=f"{gateway}/v1", api_key=token or "none", max_retries=0) as client:
            messages: list[openai.types.chat.ChatCompletionMessageParam] = [{"role": "user", "content": question}]
            memory = {"own_memory": not token}  # a key may be a whole team's, and a person's token has a memory anyway
            for chunk in client.chat.completions.create(model="", messages=messages, stream=True, extra_body=memory):
                for choice in chunk.choices:
                    begun = True
                    finished = finished or bool(choice.finish_reason)
                    if choice.delta.content:
                        yield choice.delta.content
    except (openai.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL):
        raise TabmateError(broke if begun else f"Nothing answers at {gateway}. Start Tabmate, or give --url.") from None
    except openai.AuthenticationError:
        wanted = "refused the token" if token else "needs a token: give --token, or set TABMATE_TOKEN"
        raise TabmateError(f"{gateway} {wanted}.") from None
    except openai.NotFoundError:
        raise TabmateError(not_tabmate) from None
    except openai.APIError as error:
        body = error.body if isinstance(error.body, dict) else {}
        raise TabmateError(str(body.get("message") or body.get("detail") or not_tabmate)) from None
    if not finished:
        raise TabmateError(broke if begun else not_tabmate)

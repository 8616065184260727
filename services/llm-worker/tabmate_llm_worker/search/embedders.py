"""The two sources of embeddings: a small model in this process, or the chat provider's API."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tabmate.runtime.downloads import download
from tabmate_llm_worker.search.vectors import Floats

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class Embedder(Protocol):
    model: str
    english_only: bool
    parallel_calls: int

    async def load(self) -> None: ...

    async def embed(self, texts: Sequence[str]) -> Floats:
        """A row for each text."""

    async def embed_questions(self, texts: Sequence[str]) -> Floats:
        """The same, where speed matters more than the last digit."""


class LocalEmbedder:
    model = "Xenova/all-MiniLM-L6-v2"
    english_only = True
    parallel_calls = 1

    _WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
    _MAX_TOKENS = 128
    _MAX_PADDING = 8

    async def load(self) -> None:
        await asyncio.to_thread(self._load)

    async def embed(self, texts: Sequence[str]) -> Floats:
        # One at a time: the model quantizes by batch, so the other texts of a batch move a vector by about 1%.
        return await asyncio.to_thread(lambda: np.concatenate([self._run([self._tokens(text)]) for text in texts]))

    async def embed_questions(self, texts: Sequence[str]) -> Floats:
        return await asyncio.to_thread(self._embed_in_batches, texts)

    def _load(self) -> None:
        folder = download(self.model, [self._WEIGHTS, self._TOKENIZER])
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports to its maker unless told before it loads
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would spin on the cores that the answers need
        self._session = onnxruntime.InferenceSession(folder / self._WEIGHTS, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / self._TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._MAX_TOKENS)

    def _tokens(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(text).ids
        return tokens

    def _embed_in_batches(self, texts: Sequence[str]) -> Floats:
        """Only texts of about one length share a batch, since padding costs as much as words."""
        tokens = [self._tokens(text) for text in texts]
        batches = defaultdict(list)
        for row, of_text in enumerate(tokens):
            batches[len(of_text) // self._MAX_PADDING].append(row)
        vectors: dict[int, Floats] = {}
        for rows in batches.values():
            vectors.update(zip(rows, self._run([tokens[row] for row in rows]), strict=True))
        return np.array([vectors[row] for row in range(len(texts))])

    def _run(self, batch: Sequence[list[int]]) -> Floats:
        """The mean of each text's token vectors."""
        width = max(map(len, batch))
        ids = np.array([tokens + [0] * (width - len(tokens)) for tokens in batch])
        mask = np.array([[1] * len(tokens) + [0] * (width - len(tokens)) for tokens in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, inputs)[0]
        return np.array([output[: len(tokens)].mean(axis=0) for output, tokens in zip(outputs, batch, strict=True)])


class ApiEmbedder:
    english_only = False
    parallel_calls = 8

    _TIMEOUT = 20
    _SHORT_DIMENSIONS = 512

    def __init__(self, client: "AsyncOpenAI", model: str) -> None:
        self._client, self.model = client, model

    async def load(self) -> None:
        """The provider has it loaded."""

    async def embed(self, texts: Sequence[str]) -> Floats:
        reply = await self._client.embeddings.create(model=self.model, input=list(texts), timeout=self._TIMEOUT)
        in_order = sorted(reply.data, key=lambda item: item.index or 0)  # Gemini leaves out an index of 0
        vectors = np.array([item.embedding for item in in_order], np.float32)
        # These models are trained so that the start of a vector serves for the whole, in a third of the memory.
        return vectors[:, : self._SHORT_DIMENSIONS] if "text-embedding-3" in self.model else vectors

    async def embed_questions(self, texts: Sequence[str]) -> Floats:
        return await self.embed(texts)

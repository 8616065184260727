"""The two sources of embeddings: a small model in this process, or the chat provider's API."""

import asyncio
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tabmate.runtime.downloads import download
from tabmate_llm_worker.memory.vectors import Floats

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class Embedder(Protocol):
    model: str
    english_only: bool

    async def load(self) -> None: ...

    async def embed(self, texts: Sequence[str]) -> Floats: ...


class LocalEmbedder:
    model = "Xenova/all-MiniLM-L6-v2"
    english_only = True

    _WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
    _MAX_TOKENS = 128

    async def load(self) -> None:
        await asyncio.to_thread(self._load)

    async def embed(self, texts: Sequence[str]) -> Floats:
        # One at a time: the model quantizes by batch, so in a batch a text's vector would depend on its company.
        return await asyncio.to_thread(lambda: np.stack([self._embed(text) for text in texts]))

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

    def _embed(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Floats = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean


class ApiEmbedder:
    english_only = False

    _TIMEOUT = 20
    _SHORT_DIMENSIONS = 512

    def __init__(self, client: "AsyncOpenAI", model: str) -> None:
        self._client, self.model = client, model

    async def load(self) -> None:
        """The provider has it loaded."""

    async def embed(self, texts: Sequence[str]) -> Floats:
        reply = await self._client.embeddings.create(model=self.model, input=list(texts), timeout=self._TIMEOUT)
        vectors = np.array([item.embedding for item in sorted(reply.data, key=lambda item: item.index)], np.float32)
        # These models are trained so that the start of a vector serves for the whole, in a third of the memory.
        return vectors[:, : self._SHORT_DIMENSIONS] if "text-embedding-3" in self.model else vectors

"""Whisper on this machine's CPU."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tabmate.errors import Unavailable
from tabmate.runtime.downloads import NO_LOCAL_EXTRA, build_once, download
from tabmate_transcriber.audio import SAMPLE_RATE, Recording

DEFAULT_MODEL = "openai/whisper-base"

_WINDOW_SECONDS = 30  # what Whisper hears at once
_BROWSER_LANGUAGE_ODDS = 5
_TOKENS_A_SECOND = 14  # over anyone's pace in any script; it cuts short a model that has begun to repeat itself
_CONTEXT_TOKENS = 448


class LocalWhisper:
    def __init__(self, model: str | None, vocabulary: Sequence[str]) -> None:
        self._name = model or DEFAULT_MODEL
        self._vocabulary = ", ".join(vocabulary)
        self._model: Any = None
        self._thread = ThreadPoolExecutor(1)  # the model spreads one window over the cores by itself

    async def transcribe(self, recording: Recording, locales: Sequence[str]) -> str:
        # A window at a time, so that a long recording lets short ones through, and stops when its caller leaves.
        loop = asyncio.get_running_loop()
        windows = self._transcribe_windows(recording, locales)
        texts: list[str] = []
        while True:
            text = await loop.run_in_executor(self._thread, next, windows, None)
            if text is None:
                return "".join(texts).strip()
            texts.append(text)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _transcribe_windows(self, recording: Recording, locales: Sequence[str]) -> Iterator[str]:
        """`WhisperModel.transcribe` would run the encoder, most of the work, a second time to find the language."""
        try:
            from faster_whisper import WhisperModel, audio, tokenizer, vad  # type: ignore[import-untyped]
        except ImportError:
            raise Unavailable(f"Speech cannot be transcribed. {NO_LOCAL_EXTRA}") from None

        samples = recording.samples.astype(np.float32) / 32768
        options = vad.VadOptions(max_speech_duration_s=_WINDOW_SECONDS, min_silence_duration_ms=500)
        speech = vad.get_speech_timestamps(samples, options)
        if not speech:
            return
        if self._model is None:
            threads = min(os.cpu_count() or 1, 4)
            self._model = WhisperModel(str(_model_folder(self._name)), "cpu", compute_type="int8", cpu_threads=threads)
        model = self._model
        multilingual = model.model.is_multilingual
        language = None
        windows, _ = vad.collect_chunks(samples, speech, max_duration=_WINDOW_SECONDS)
        for window in filter(len, windows):
            encoded = model.encode(audio.pad_or_trim(model.feature_extractor(window)))
            if multilingual and language is None:
                language = choose_language(model.model.detect_language(encoded)[0], locales)
            tokens = tokenizer.Tokenizer(model.hf_tokenizer, multilingual, "transcribe", language)
            prompt = model.get_prompt(tokens, [], without_timestamps=True, hotwords=self._vocabulary)
            seconds = len(window) // SAMPLE_RATE + 1
            room = 2 * (len(prompt) + _TOKENS_A_SECOND * seconds)  # it writes half, at most
            (result,) = model.model.generate(encoded, [prompt], max_length=min(room, _CONTEXT_TOKENS))
            yield tokens.decode(result.sequences_ids[0])


def choose_language(detected: Sequence[tuple[str, float]], locales: Sequence[str]) -> str:
    """The browser's languages settle a close call, as a word or two often are. They never overrule clear speech."""
    expected = {f"<|{locale.replace('_', '-').split('-')[0].lower()}|>" for locale in locales}
    scores = {token: odds * (_BROWSER_LANGUAGE_ODDS if token in expected else 1) for token, odds in detected}
    return max(scores, key=scores.__getitem__).strip("<|>")


def _model_folder(name: str) -> Path:
    """`name` is a hub repository or a folder with Whisper's published weights, or a folder already converted."""
    from tabmate_transcriber.conversion import SOURCE_FILES, convert

    folder = Path(name).expanduser()
    if (folder / "model.bin").is_file():
        return folder

    def build(target: Path) -> None:
        convert(folder if folder.is_dir() else download(name, SOURCE_FILES), target)

    try:
        return build_once(f"whisper-{name.replace('/', '--')}-v1", build)
    except (FileNotFoundError, KeyError):
        raise Unavailable("WHISPER_MODEL does not hold a Whisper model.") from None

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
_CONTEXT = 448


class LocalWhisper:
    def __init__(self, model: str | None, vocabulary: Sequence[str]) -> None:
        self._name, self._vocabulary = model or DEFAULT_MODEL, ", ".join(vocabulary)
        self._model: Any = None
        self._thread = ThreadPoolExecutor(1)  # the model spreads one window over the cores by itself

    async def transcribe(self, recording: Recording, locales: Sequence[str]) -> str:
        # A window at a time, so that a long recording lets short ones through, and stops when its caller leaves.
        loop, windows, heard = asyncio.get_running_loop(), self._hear(recording, locales), []
        while (text := await loop.run_in_executor(self._thread, next, windows, None)) is not None:
            heard.append(text)
        return "".join(heard).strip()

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _hear(self, recording: Recording, locales: Sequence[str]) -> Iterator[str]:
        """`WhisperModel.transcribe` would run the encoder, most of the work, a second time to find the language."""
        try:
            from faster_whisper import WhisperModel, audio, tokenizer, vad  # type: ignore[import-untyped]
        except ImportError:
            raise Unavailable(f"Speech cannot be transcribed. {NO_LOCAL_EXTRA}") from None

        samples = recording.samples.astype(np.float32) / 32768
        options = vad.VadOptions(max_speech_duration_s=_WINDOW_SECONDS, min_silence_duration_ms=500)
        if not (speech := vad.get_speech_timestamps(samples, options)):
            return
        model = self._model = self._model or WhisperModel(
            str(_model_folder(self._name)), "cpu", compute_type="int8", cpu_threads=min(os.cpu_count() or 1, 4)
        )
        language = None
        for window in filter(len, vad.collect_chunks(samples, speech, max_duration=_WINDOW_SECONDS)[0]):
            encoded = model.encode(audio.pad_or_trim(model.feature_extractor(window)))
            if multilingual := model.model.is_multilingual:
                language = language or choose_language(model.model.detect_language(encoded)[0], locales)
            tokens = tokenizer.Tokenizer(model.hf_tokenizer, multilingual, "transcribe", language)
            prompt = model.get_prompt(tokens, [], without_timestamps=True, hotwords=self._vocabulary)
            room = 2 * (len(prompt) + _TOKENS_A_SECOND * (len(window) // SAMPLE_RATE + 1))  # it writes half, at most
            (result,) = model.model.generate(encoded, [prompt], max_length=min(room, _CONTEXT))
            yield tokens.decode(result.sequences_ids[0])


def choose_language(detected: Sequence[tuple[str, float]], locales: Sequence[str]) -> str:
    """The browser's languages settle a close call, as a word or two often are. They never overrule clear speech."""
    expected = {f"<|{locale.replace('_', '-').split('-')[0].lower()}|>" for locale in locales}
    token, _ = max(detected, key=lambda guess: guess[1] * (_BROWSER_LANGUAGE_ODDS if guess[0] in expected else 1))
    return token.strip("<|>")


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

"""llama.cpp's OpenAI-compatible server, run inside this process."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

from tabmate.errors import SetupError
from tabmate_model.weights import Weights


class Engine(Protocol):
    """Serves, from threads of its own, for as long as it is referred to."""

    listening_address: str


def _context_tokens(weights: Weights) -> int:
    # SmolLM2 keeps 200 kB for each token of context, seven times what the first choice does.
    return 4096 if weights.is_smollm2 else 8192


def llama_cpp() -> Any:
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ImportError as error:
        raise SetupError(f"llama.cpp cannot run here: {error}. On Debian or Ubuntu, install libgomp1.") from None
    return xllamacpp


def start_engine(weights: Weights, file: Path, host: str, port: int, api_key: str) -> Engine:
    """Load the model and listen. Holds the interpreter's lock until it answers, so no other thread runs meanwhile."""
    xllamacpp = llama_cpp()
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.model_alias = {weights.name}
    params.hostnames = [host]
    params.port = port
    # It allows any origin, so without a key every web page in the user's browser could use it.
    params.api_keys = [api_key]
    params.ui = params.endpoint_slots = False
    params.verbosity = 1  # errors only
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    params.n_ctx = _context_tokens(weights)
    # One request at a time has all the cores. When a summary or another session takes the slot, what the model has
    # read so far is parked in this cache, so the next question does not pay for the whole conversation again.
    params.n_parallel = 1
    params.cache_ram_mib = 1024
    params.n_batch = params.n_ubatch = 64  # it notices between batches that a request was given up
    if weights.is_smollm2:
        params.chat_template = files(__package__).joinpath("smollm2.jinja").read_text("utf-8")
    try:
        engine: Engine = xllamacpp.Server(params)
    except RuntimeError:
        raise SetupError(f"llama.cpp could not load {file}. If the file is damaged, delete it.") from None
    return engine


def _cores() -> int:
    """The threads wait for each other by spinning, so one more than there are real cores slows them many times over."""
    import psutil

    physical = psutil.cpu_count(logical=False) or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical

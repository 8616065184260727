"""Logging: readable on a terminal, JSON elsewhere. Libraries' records take the same road."""

import logging
import sys
import traceback

import structlog

from tabmate_probe.masking.stacks import mask_stack

# At INFO these log every message or request, and at DEBUG their contents.
_CHATTY = (
    "faststream",
    "httpx2",
    "httpcore2",
    "openai",
    "mcp",
    "uvicorn",
    "faster_whisper",
    "asyncio",
    "filelock",
    "gguf",
)


def _masked_traceback(exc_info: structlog.typing.ExcInfo) -> str:
    """An exception's message may quote a question, a key, or a part of a trace."""
    return mask_stack("".join(traceback.format_exception(*exc_info)))


def configure_logging(service: str, level: str = "info") -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        lambda _logger, _method, event: {"service": service, **event},
    ]
    exceptions = structlog.processors.ExceptionRenderer(_masked_traceback)
    render: list[structlog.typing.Processor]
    if sys.stderr.isatty():
        console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        render = [structlog.processors.TimeStamper("%H:%M:%S", utc=False), exceptions, console]
    else:
        json = structlog.processors.JSONRenderer()
        render = [structlog.processors.TimeStamper("iso"), exceptions, json]

    structlog.configure(
        processors=[*shared, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    strip = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processors=[strip, *render]))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    for name in _CHATTY:
        logger = logging.getLogger(name)
        logger.setLevel(logging.WARNING)
        logger.handlers.clear()  # FastStream brings its own, which writes coloured text
        logger.propagate = True

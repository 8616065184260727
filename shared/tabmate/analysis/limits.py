"""Past these a trace is refused, by the gateway where it can tell and otherwise by the reader."""

MAX_BYTES = 64 * 1024 * 1024  # after gzip
MAX_SPANS = 250_000

TOO_MANY_BYTES = "A trace may be at most 64 MB, after gzip is undone."

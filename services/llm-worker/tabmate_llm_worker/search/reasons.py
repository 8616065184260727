"""Why something failed, in words that are safe to log."""

from tabmate.errors import TabmateError


def reason(error: BaseException) -> str:
    """A library's own message is left out, as it may quote what the user said."""
    cause = error.__cause__ or error
    name = f"{type(cause).__name__} {getattr(cause, 'status_code', '')}".strip()
    return f"{error.message} ({name})" if isinstance(error, TabmateError) else name

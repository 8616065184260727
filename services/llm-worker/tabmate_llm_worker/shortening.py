"""Long text, made to fit."""

_GAP = " … "


def shorten(text: str, limit: int) -> str:
    """Cut from the middle: what people say about a long paste stands before it or after it."""
    text = text.strip()
    if len(text) <= limit:
        return text
    tail = limit // 4
    head = max(0, limit - tail - len(_GAP))
    return text[:head] + _GAP + text[len(text) - tail :]

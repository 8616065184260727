"""A response's headers, as WSGI has them: pairs of texts, whose names may be in any case."""

Headers = list[tuple[str, str]]


def value_of(headers: Headers, name: str) -> str:
    """`name` is in lower case. A header that is repeated is one list."""
    return ", ".join(value for key, value in headers if key.lower() == name)


def without(headers: Headers, *names: str) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]

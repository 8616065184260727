"""Text from a model, a server or a file must not be able to drive the terminal."""

import re

SETUP_EXIT_CODE = 2

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    return _CONTROL.sub("", text)

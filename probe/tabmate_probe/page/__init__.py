"""The page script. `make page` builds `page.min.js` from `src/`."""

import json
from importlib.resources import files


def page_script(*, read_page: bool = False) -> bytes:
    """The script as it is served."""
    bundle = files(__name__).joinpath("page.min.js").read_bytes()
    return b"(settings=>{%s})(%s)\n" % (bundle, json.dumps({"readPage": read_page}).encode())

"""The demo runs a copy of the shop, whose pages a button or an editor may change while it runs."""

import importlib.util
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_QUERY = "select(Order)"
_OPTION = ".options(selectinload(Order.lines))"
_FIXED = re.compile(r"\s*\.options\(\s*\w+load\(Order\.lines\),?\s*\)")  # by the button, `tabmate fix` or hand
_IMPORT = "from sqlalchemy.orm import Session, aliased"


def copy_shop(folder: Path) -> Path:
    """Make `folder` a project of its own, and return its file of pages."""
    shop = shutil.copytree(
        Path(__file__).parent, folder / "examples/shop", ignore=shutil.ignore_patterns("__pycache__")
    )
    (folder / "examples/__init__.py").touch()
    (folder / "pyproject.toml").write_text('[project]\nname = "shop"\n')
    return shop / "pages.py"


class EditablePages:
    """Serves the pages in `file`, and loads them again once it has changed, as a development server does."""

    def __init__(self, file: Path, app_of: Callable[[ModuleType], ASGIApp]) -> None:
        self._file, self._app_of = file, app_of
        self._load(file.read_text())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        source = self._file.read_text()
        if source != self._source:
            self._load(source)
        scope.setdefault("state", {})["edit"] = "undo" if _FIXED.search(source) else "fix"
        await self._app(scope, receive, send)

    async def toggle_fix(self, _request: Request) -> RedirectResponse:
        source = self._file.read_text()
        if _FIXED.search(source):
            self._file.write_text(_FIXED.sub("", source).replace(f"{_IMPORT}, selectinload", _IMPORT))
        else:
            source = source.replace(_QUERY, _QUERY + _OPTION)
            self._file.write_text(source.replace(f"{_IMPORT}\n", f"{_IMPORT}, selectinload\n"))
        return RedirectResponse("/orders", status_code=303)

    def _load(self, source: str) -> None:
        spec = importlib.util.spec_from_file_location("pages", self._file)
        assert spec is not None
        assert spec.loader is not None
        pages = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(pages)
        self._app, self._source = self._app_of(pages), source

"""What the pages in a test's browser report, and which test each belongs to."""

import json
from contextlib import suppress
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tabmate.analysis.formats.page_report import PageReport, read_page_report
from tabmate.analysis.wording import counted
from tabmate.errors import TabmateError
from tabmate_cli.tracing.launch import service_name
from tabmate_cli.tracing.page_files import ProjectFiles
from tabmate_cli.tracing.page_relay import as_the_apps
from tabmate_probe.masking.spans import mask_test_name
from tabmate_probe.masking.text import plain
from tabmate_probe.page import page_script

_MOST_BYTES = 256 * 2**20
_LONGEST_NAME = 500


class Pages:
    """It stands for the page relay of `tabmate trace`."""

    def __init__(self) -> None:
        self.tests: dict[str, str] = {}  # by trace id, of the server's traces and of actions
        self._bodies: list[bytes] = []
        self._size = 0

    def routes(self, path: str) -> list[Route]:
        script = page_script()
        return [
            Route(f"{path}/page.js", Response(script)),
            Route(f"{path}/page", self._take_report, methods=["POST"]),
            Route(f"{path}/tests", self._take_tests, methods=["POST"]),
        ]

    def read(self) -> tuple[list[tuple[PageReport, str]], list[str]]:
        """Each action's report with its test, and a sentence for each way in which some were lost."""
        service, files = service_name(), ProjectFiles(Path.cwd())
        reports, reasons = [], []
        for body in filter(None, (as_the_apps(body, service, files) for body in self._bodies)):
            try:
                reports.append(read_page_report(body))
            except TabmateError as error:
                reasons.append(error.message)
        lost = [f"{counted(len(reasons), 'report')} of pages went unread. {reasons[0]}"] if reasons else []
        if self._size > _MOST_BYTES:
            lost.append(f"The pages reported more than {_MOST_BYTES >> 20} MB. Check fewer tests at a time.")
        return [(report, self.tests.get(report.action.id, "")) for report in reports if report.action], lost

    async def _take_report(self, request: Request) -> Response:
        with suppress(ClientDisconnect):
            body = await request.body()
            self._size += len(body)
            if self._size <= _MOST_BYTES:
                self._bodies.append(body)
        return Response(status_code=204)

    async def _take_tests(self, request: Request) -> Response:
        for test, traces in json.loads(await request.body()).items():
            # A later test may get a response from the browser's cache, with its old trace id.
            for trace in traces if test else ():
                self.tests.setdefault(trace, plain(mask_test_name(test), _LONGEST_NAME))
        return Response(status_code=204)

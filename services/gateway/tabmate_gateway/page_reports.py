"""From the page script's reports to claims and jobs.

A report may come twice: from the page, directly or through its app, and from the extension. Each part counts from one.

| Part | Counts from |
| --- | --- |
| Claims and the view | The extension, since they belong to its session |
| The action | The page. With sign-in, a script that no probe added has no key, so then from the extension |
"""

import asyncio

import structlog
from fastapi import Request
from redis.exceptions import RedisError

from tabmate.analysis.formats.page_report import PageReport, read_page_report
from tabmate.analysis.masking.view import mask_view
from tabmate.errors import TabmateError
from tabmate.jobs.pages import RecordAction
from tabmate.stores.sessions import Session
from tabmate_gateway.sightings import browser_of
from tabmate_gateway.state import State

log = structlog.get_logger()

_CLAIM_BYTES = 400  # what Redis spends on one


async def take_direct(body: bytes, sender: str, gateway: State) -> None:
    await gateway.page_access.spend(sender, len(body))
    await _submit_action(read_page_report(body), RecordAction(user=sender, exporters=frozenset([sender])), gateway)


async def take_relayed(body: bytes, request: Request, session: Session, gateway: State) -> None:
    """A refusal is only logged. The extension would hold up its tab to try again, and then show it in red."""
    sign_in = gateway.settings.sign_in
    try:
        report = read_page_report(body)
        # Without sign-in, one user stands for every tester.
        sender = f"{session.user}:relayed" if sign_in else session.id
        await gateway.page_access.spend(sender, len(body) + _CLAIM_BYTES * len(report.traces))
        if report.traces:  # a view is no sign of a tester, since an idle page repeats it
            await gateway.claims.add(report.traces, session, browser_of(request))
            await gateway.sessions.use(session.id, session.user)
        if report.view and gateway.folder.manifest.options.read_page:
            await gateway.sessions.set_view(session.id, await asyncio.to_thread(mask_view, report.view))
        if sign_in and not report.is_injected:
            job = RecordAction(user=session.user, exporters=gateway.sign_in.users.key_holders, session=session.id)
            await _submit_action(report, job, gateway)
    except (TabmateError, RedisError) as refusal:
        log.debug("A page's report was dropped.", reason=type(refusal).__name__)


async def _submit_action(report: PageReport, job: RecordAction, gateway: State) -> None:
    if report.action:
        payload = report.model_dump_json(include={"tabmate_page", "service", "action"}, exclude_defaults=True)
        await gateway.bus.submit(job, payload.encode())

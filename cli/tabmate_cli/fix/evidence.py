"""What `tabmate fix` proved, what it left out and why, and what is left."""

from collections import defaultdict
from collections.abc import Sequence

from tabmate.analysis.check.verdict import Verdict
from tabmate.analysis.fix.changes import Change
from tabmate.analysis.fix.needs import Need
from tabmate.analysis.fix.trials import Key, Trial
from tabmate.analysis.wording import counted
from tabmate.markdown.formatting import paragraphs
from tabmate.problems.items import CheckedProblem
from tabmate_cli.check.output import problem_as_text
from tabmate_cli.terminal import plain


def report(needs: Sequence[Need], first: Trial, last: Trial, verdicts: Sequence[Verdict], *, applied: bool) -> str:
    proved: dict[Change, dict[Key, str]] = defaultdict(dict)
    for need in needs:
        if need.changes:
            proved[need.changes[0]] |= need.requests
    left = [verdict for verdict in verdicts if verdict.new]
    parts = [_proved(change, requests, first, last) for change, requests in proved.items()]
    parts += dict.fromkeys(_left_out(need) for need in needs if not need.changes)
    parts += [problem_as_text(CheckedProblem.judged(verdict)) for verdict in left]
    if proved:
        changes, compared = counted(len(proved), "change"), counted(len(last.exchanges), "request")
        parts.append(
            f"With {changes}, the tests pass, and each request has the same status, body and writes, "
            f"and makes no more queries ({compared} compared). "
            + ("The files have been changed." if applied else "To write the patch, run with --apply.")
        )
    else:
        parts.append("No change was proved." if left else "There is nothing to fix.")
    if left:
        parts[-1] += f" {counted(len(left), 'new problem')} {'is' if len(left) == 1 else 'are'} left."
    return "\n" + plain(paragraphs(*parts))


def _proved(change: Change, requests: dict[Key, str], first: Trial, last: Trial) -> str:
    """Of each route, the request that made the most queries."""
    keys = sorted(requests.keys() & last.exchanges.keys(), key=lambda key: first.exchanges[key].queries)
    worst = {requests[key]: key for key in keys}
    rows = [
        f"    {route}: {first.exchanges[key].queries:,} → {counted(last.exchanges[key].queries, 'query', 'queries')}"
        for route, key in sorted(worst.items())
    ]
    return "\n".join([f"Proved: {change}", *rows])


def _left_out(need: Need) -> str:
    routes = ", ".join(sorted(set(need.requests.values())))
    reasons = [f"    {reason[0].upper()}{reason[1:]}." for reason in need.refusals]
    return "\n".join([f"Left out: {need.subject}{f' in {routes}' if routes else ''}", *reasons])

"""What only a browser's recording shows."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from tabmate.analysis.activity.roles import Role
from tabmate.analysis.detectors.evidence import Case, Evidence, total, waited
from tabmate.analysis.kinds import FindingKind
from tabmate.analysis.spans import MILLISECOND, Transfer
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.wording import duration_ns

_COMPRESSIBLE = re.compile(r"^text/|json|xml|script|wasm")
_ASSET = re.compile(r"html|css|script|font|^(?:image|audio|video)/")


def is_asset(transfer: Transfer) -> bool:
    """A page's own part, which the browser fetches as it finds it."""
    return bool(transfer.redirects_to or _ASSET.search(transfer.mime_type))


def slow_response(case: Case) -> Iterator[Evidence]:
    for node, transfer in _transfers(case):
        if node.duration < case.limits.slow_response_ms * MILLISECOND:
            continue
        connecting = node.duration - transfer.wait - transfer.receive
        time, phase, advice = max(
            (transfer.wait, "waiting for the server", "The time passed on the server: trace it, or cache the answer."),
            (transfer.receive, "downloading", "Send less, or send it from nearer by."),
            (connecting, "before the request was sent", "Open fewer connections, or open them early (preconnect)."),
        )
        # Some tools record the whole time and no phases.
        detail = f"Took {duration_ns(node.duration)}, {duration_ns(time)} of it {phase}."
        if not transfer.wait and not transfer.receive:
            detail, advice = f"Took {duration_ns(node.duration)}.", ""
        yield _evidence("slow_response", [node], node.on_path, detail, advice)


def large_payload(case: Case) -> Iterator[Evidence]:
    for node, transfer in _transfers(case):
        if transfer.sent_bytes and transfer.sent_bytes >= case.limits.large_payload_bytes:
            yield _evidence(
                "large_payload",
                [node],
                saving=min(transfer.receive, node.on_path),
                detail=f"Sent {_size(transfer.sent_bytes)}, which took {duration_ns(transfer.receive)} to download.",
            )


def uncompressed(case: Case) -> Iterator[Evidence]:
    for node, transfer in _transfers(case):
        sent_whole = not transfer.compressed and transfer.sent_bytes >= transfer.size * 0.9 > 0
        if sent_whole and transfer.size >= case.limits.uncompressed_bytes and _COMPRESSIBLE.search(transfer.mime_type):
            yield _evidence(
                "uncompressed",
                [node],
                saving=min(transfer.receive * 2 // 3, node.on_path),  # text shrinks to about a third
                detail=f"Sent {_size(transfer.size)} of text uncompressed, in {duration_ns(node.duration)}.",
            )


def redirect_chain(case: Case) -> Iterator[Evidence]:
    awaiting: dict[str, deque[list[Node]]] = defaultdict(deque)
    chains = []
    for node, transfer in _transfers(case):
        chain = awaiting[transfer.address].popleft() if awaiting.get(transfer.address) else []
        if transfer.redirects_to:
            if not chain:
                chains.append(chain)
            chain.append(node)
            awaiting[transfer.redirects_to].append(chain)
    for chain in chains:
        if len(chain) >= case.limits.redirect_chain_count:
            yield _evidence(
                "redirect_chain",
                chain,
                saving=waited(chain),
                detail=f"Was redirected {len(chain)} times, which took {duration_ns(total(chain))}.",
            )


def _evidence(kind: FindingKind, nodes: list[Node], saving: int, detail: str, advice: str = "") -> Evidence:
    first = nodes[0]
    return Evidence(kind, first.span.name, first.action.shape, nodes, len(nodes), total(nodes), saving, detail, advice)


def _transfers(case: Case) -> Iterator[tuple[Node, Transfer]]:
    for node in case.trace.tree.tops:
        span = node.span
        if span.transfer and span.status and not span.follows and node.action.role is not Role.WAIT:
            yield node, span.transfer


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"

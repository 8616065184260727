"""Releases before 0.3.0 left secrets in paths and in exceptions, so what they stored is masked as it is read."""

import re

from tabmate.analysis.report import Finding, TraceReport, TraceSummary
from tabmate_probe.masking.addresses import mask_span_name, mask_url
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.stacks import mask_stack

_COUNT_OF_THE_REST = re.compile(r"( and \d+ more)\Z")  # ends a list of calls, and would be taken for a literal


def is_from_earlier_release(summary: TraceSummary) -> bool:
    return "work" not in summary.model_fields_set


def read_summary(stored: bytes | str) -> TraceSummary:
    summary = TraceSummary.model_validate_json(stored)
    if is_from_earlier_release(summary):
        _mask_summary(summary)
    return summary


def mask_report(report: TraceReport) -> TraceReport:
    _mask_summary(report)
    for step in report.critical_path:
        step.name = mask_span_name(step.name)
    for row in report.spans:
        url, route = row.attributes.get("url", ""), row.attributes.get("route", "")
        row.name = mask_span_name(row.name, url, route)
        row.error = row.error and mask_message(row.error)
        row.stack = row.stack and mask_stack(row.stack)
        if url:
            row.attributes["url"] = mask_url(url, route)
        if route:
            row.attributes["route"] = mask_span_name(route)
    return report


def mask_finding(finding: Finding) -> None:
    if not finding.subject_is_query:
        names, *count = _COUNT_OF_THE_REST.split(finding.subject)
        finding.subject = mask_span_name(names) + "".join(count)
    if finding.kind in ("error", "timeout", "retries"):
        figures, colon, message = finding.detail.partition(": ")
        finding.detail = mask_span_name(figures) + colon + mask_message(message, limit=1000)
    elif "/" in finding.detail:
        finding.detail = mask_span_name(finding.detail)


def _mask_summary(summary: TraceSummary) -> None:
    summary.name, summary.route = mask_span_name(summary.name), mask_span_name(summary.route)
    for span in summary.slowest_spans:
        span.name = mask_span_name(span.name)
    for operation in summary.operations:
        operation.name = mask_span_name(operation.name)
    for finding in summary.findings:
        mask_finding(finding)

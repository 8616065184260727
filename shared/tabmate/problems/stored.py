"""Reading a stored problem. Release 0.2.0 left secrets in paths and in exceptions, so those are masked on the way."""

from tabmate.problems.problem import Problem
from tabmate_probe.masking.addresses import mask_span_name
from tabmate_probe.masking.messages import mask_message


def read_problem(stored: bytes | str) -> Problem:
    problem = Problem.model_validate_json(stored)
    if problem.version == 1:
        finding = problem.finding
        problem.route = mask_span_name(problem.route)
        problem.addresses = [mask_span_name(address) for address in problem.addresses]
        if not finding.subject_is_query:
            finding.subject = mask_span_name(finding.subject)
        if finding.kind in ("error", "timeout", "retries"):
            figures, colon, message = finding.detail.partition(": ")
            finding.detail = figures + colon + mask_message(message, limit=1000)
    return problem

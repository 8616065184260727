"""Reading a stored problem. Release 0.2.0 left secrets in paths and in exceptions, so those are masked on the way."""

from tabmate.analysis.masking.stored import mask_finding
from tabmate.problems.problem import Problem
from tabmate_probe.masking.addresses import mask_span_name


def read_problem(stored: bytes | str) -> Problem:
    problem = Problem.model_validate_json(stored)
    if problem.version == 1:
        problem.route = mask_span_name(problem.route)
        problem.addresses = [mask_span_name(address) for address in problem.addresses]
        mask_finding(problem.finding)
    return problem

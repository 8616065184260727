"""A page and its calls as one summary, for the tables of methods and queries."""

from collections.abc import Sequence

from tabmate.analysis.report import Operation, Statement, TraceSummary


def combined(summaries: Sequence[TraceSummary]) -> TraceSummary:
    """It has the name and the time of the first."""
    operations: dict[tuple[str, str], Operation] = {}
    statements: dict[tuple[str, str], Statement] = {}
    for summary in summaries:
        for operation in summary.operations:
            key = operation.service, operation.name
            operations[key] = _sum_of_operations(operations[key], operation) if key in operations else operation
        for statement in summary.statements:
            key = statement.service, statement.statement
            statements[key] = _sum_of_statements(statements[key], statement) if key in statements else statement
    spans = (span for summary in summaries for span in summary.slowest_spans)
    queries = (query for summary in summaries for query in summary.slowest_queries)
    functions = (function for summary in summaries for function in summary.functions)
    lists = {
        "functions": sorted(functions, key=lambda function: -function.ms),
        "operations": sorted(operations.values(), key=lambda operation: -operation.self_ms),
        "statements": sorted(statements.values(), key=lambda statement: -statement.total_ms),
        "slowest_spans": sorted(spans, key=lambda span: -span.self_ms),
        "slowest_queries": sorted(queries, key=lambda query: -query.ms),
    }
    return summaries[0].model_copy(update=lists) if len(summaries) > 1 else summaries[0]


def _sum_of_operations(one: Operation, other: Operation) -> Operation:
    sums = {field: getattr(one, field) + getattr(other, field) for field in ("count", "self_ms", "total_ms")}
    return one.model_copy(update=sums)


def _sum_of_statements(one: Statement, other: Statement) -> Statement:
    sums = {field: getattr(one, field) + getattr(other, field) for field in ("count", "total_ms")}
    return one.model_copy(update={**sums, "max_ms": max(one.max_ms, other.max_ms)})

"""Problems: the same finding across traces, with its count, its examples and whether it is fixed."""

from tabmate.stores.problems.problem import Example, Fix, Problem, Status, StatusChange
from tabmate.stores.problems.store import ProblemStore

__all__ = ["Example", "Fix", "Problem", "ProblemStore", "Status", "StatusChange"]

"""`python -m benchmarks.probe [PART…]`: every part, or only those named."""

import sys

from benchmarks.probe import pages, suites

PARTS = [suites.suite, pages.django, pages.fastapi, pages.growth, suites.tests, pages.node, pages.java]

for part in PARTS:
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        part()

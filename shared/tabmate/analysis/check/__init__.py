"""The gate for CI: which of the problems in some spans are new, against a baseline."""

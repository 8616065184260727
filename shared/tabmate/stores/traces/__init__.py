"""Analysed traces: what a report holds, the limits on a trace, and where reports are kept."""

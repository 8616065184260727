"""Analysed traces as the agent shows them: tables and a chart for the user, and a digest for the prompt."""

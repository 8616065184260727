"""Every text from a trace is masked as it is read, so nothing later can leak it or be steered by it."""

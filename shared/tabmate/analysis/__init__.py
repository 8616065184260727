"""Traces in, reports out. It knows nothing of Redis, of HTTP, or of any service's settings."""

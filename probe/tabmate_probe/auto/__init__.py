"""What `tabmate trace` starts inside a Python app: a private OpenTelemetry, the probe, and an exporter."""

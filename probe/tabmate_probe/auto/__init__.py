"""What `tabmate trace` starts inside a Python app: stock OpenTelemetry, the probe, and an exporter."""

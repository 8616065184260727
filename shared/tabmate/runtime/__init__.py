"""What every process stands on: settings, its connections, logs, metrics, telemetry, tasks and downloads."""

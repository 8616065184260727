"""Running an app under tracing, for `tabmate trace` and `tabmate check`."""

"""What tracing costs an app in CPU time, against the same app untraced."""

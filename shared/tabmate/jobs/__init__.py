"""The messages on the bus: a module of jobs for each feature, and the events that any job emits."""

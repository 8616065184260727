"""What a real browser gets: the page script, and the trace ids of its requests. `node/pages/` does the same."""

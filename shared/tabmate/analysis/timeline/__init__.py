"""When things happened: the tree of spans, their self times, and the critical path."""

"""`tabmate fix`: a proved patch for the N+1s that a test run shows. It needs no model, server or Redis."""

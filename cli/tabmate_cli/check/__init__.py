"""`tabmate check`: the gate for CI. It needs no server and no Redis."""

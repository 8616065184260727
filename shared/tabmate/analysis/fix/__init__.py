"""`tabmate fix`: write the change that each N+1 calls for, and keep it only if the app's own tests prove it."""

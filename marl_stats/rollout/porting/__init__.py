"""Check a port of a scenario against the environment that it was written from."""

"""Work out which world a request and its checkpoints call for."""

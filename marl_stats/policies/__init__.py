"""Networks that turn a batch of observations into actions."""

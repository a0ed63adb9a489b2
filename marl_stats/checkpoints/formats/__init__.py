"""One module for each trainer. The registry finds the `Format` in each."""

"""The multi-agent particle environments, batched in torch."""

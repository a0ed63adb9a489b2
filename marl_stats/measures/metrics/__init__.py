"""One module for each family of metrics. The registry finds every `Metric` in them."""

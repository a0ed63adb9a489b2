"""One module for each scenario. The registry finds the `Scenario` in each."""

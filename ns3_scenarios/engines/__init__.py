"""One block of rounds in ns-3: the scenario on its bindings, on the parked or the stock engine."""

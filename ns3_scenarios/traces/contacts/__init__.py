"""Contact traces, which say who could reach whom and when, and have no positions."""

"""A run's figures, and report.html, which opens without a network."""

"""The pictures of a run: its figures, and report.html, which opens without a network."""

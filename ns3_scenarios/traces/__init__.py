"""Mobility traces: files of recorded or simulated movement become trajectories. `reading.py` has the steps."""

"""Data sets, and how their samples are split between devices."""

"""Carrying out one run, on one host or on two."""

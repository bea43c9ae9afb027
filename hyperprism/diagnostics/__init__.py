"""Checks of an algorithm, of an installation and of a finished run."""

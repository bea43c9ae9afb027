"""The `hyperprism` command."""

from hyperprism.cli.commands import app, main

__all__ = ["app", "main"]

"""The two kinds of failure that reach the user as a message and not as a traceback."""


class InputError(Exception):
    """Something the user gave is wrong. The message says what, where, and what to do. The command exits with 2."""


class RunError(Exception):
    """The run cannot go on although its input is sound. The command exits with 1."""

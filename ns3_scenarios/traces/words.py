"""Traces whose lines are numbers with spaces between them."""

from collections.abc import Iterable, Iterator
from itertools import dropwhile

from bridge.support.input_file import InputFile
from bridge.support.numbers import NUMBER


def are_numbers(words: Iterable[str]) -> bool:
    return all(NUMBER.fullmatch(word) for word in words)


def is_title(words: list[str]) -> bool:
    """Whether a line above lines of numbers is text, and not one of them with a slip in it."""
    return not NUMBER.fullmatch(words[0]) and 2 * sum(bool(NUMBER.fullmatch(word)) for word in words) <= len(words)


def word_rows(file: InputFile) -> Iterator[tuple[int, list[str]]]:
    """The words of each line, without comments and titles."""
    begun = False
    for line, text in file.lines():
        words = text.partition("#")[0].split()
        if words and not begun and is_title(words):
            file.skip_title(text, line)
        elif words:
            begun = True
            if not text.endswith("\n"):
                file.doubt_ending(line)
            yield line, words


def first_word_rows(file: InputFile) -> list[list[str]]:
    rows = [words for _, text in file.head if (words := text.partition("#")[0].split())]
    return list(dropwhile(is_title, rows))
